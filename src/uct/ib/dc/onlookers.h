/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows DC's connections and initiators to other threads. */
#ifndef RCX_DC_ONLOOKERS_H
#define RCX_DC_ONLOOKERS_H

#include "uct/ib/dc/parts.h"

/* Once it has been made, and before it is destroyed. */
void rcx_dci_show(rcx_dci_t *dci);
void rcx_dci_hide(rcx_dci_t *dci);

/* As rcx_transport_t wants them. */
bool rcx_dc_survey(rcx_iface_t *iface, rcx_survey_t *survey);
void rcx_dc_refresh_vfs(uct_iface_h tl_iface);

#endif
