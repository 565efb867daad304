/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows the port's speed, which changes when a bond loses a link or gets it back. */
#ifndef RCX_IFACE_SPEED_H
#define RCX_IFACE_SPEED_H

#include "uct/ib/iface/iface.h"

/* Needs the interface's facts. */
void rcx_speed_watch(rcx_iface_t *iface, const uct_iface_params_t *params);
void rcx_speed_unwatch(rcx_iface_t *iface);

/* For slow progress. */
void rcx_speed_tell(rcx_iface_t *iface);

/* The bandwidth that stock would estimate now. */
rcx_rating_t rcx_speed_rating(const rcx_iface_t *iface, bool for_gets);

#endif
