/* SPDX-License-Identifier: BSD-3-Clause */
/* Sleeping until a completion comes. */
#ifndef RCX_IFACE_EVENT_H
#define RCX_IFACE_EVENT_H

#include "uct/ib/iface/iface.h"

ucs_status_t rcx_iface_event_fd(uct_iface_h tl_iface, int *fd);
ucs_status_t rcx_iface_arm(uct_iface_h tl_iface, unsigned events);

#endif
