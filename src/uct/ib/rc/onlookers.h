/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows RC's endpoints to other threads. */
#ifndef RCX_RC_ONLOOKERS_H
#define RCX_RC_ONLOOKERS_H

#include "uct/ib/rc/ep.h"

/* As rcx_transport_t wants them. */
bool rcx_rc_survey(rcx_iface_t *iface, rcx_survey_t *survey);
void rcx_rc_refresh_vfs(uct_iface_h tl_iface);

#endif
