/* SPDX-License-Identifier: BSD-3-Clause */
/* DC as a transport on the common interface. */
#ifndef RCX_DC_IFACE_H
#define RCX_DC_IFACE_H

#include "uct/ib/iface/iface.h"

extern const rcx_transport_t rcx_dc_transport;

#endif
