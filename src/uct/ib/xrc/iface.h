/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC as a transport on the common interface. */
#ifndef RCX_XRC_IFACE_H
#define RCX_XRC_IFACE_H

#include "uct/ib/iface/iface.h"

extern const rcx_transport_t rcx_xrc_transport;

#endif
