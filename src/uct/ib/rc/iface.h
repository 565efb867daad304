/* SPDX-License-Identifier: BSD-3-Clause */
/* RC as a transport on the common interface. */
#ifndef RCX_RC_IFACE_H
#define RCX_RC_IFACE_H

#include "uct/ib/iface/iface.h"

extern const rcx_transport_t rcx_rc_transport;

#endif
