/* SPDX-License-Identifier: BSD-3-Clause */
/* The windows of an interface. */
#ifndef RCX_IFACE_WINDOWS_H
#define RCX_IFACE_WINDOWS_H

#include "uct/ib/iface/iface.h"

/* Destroys those that the program has left, once no request uses them. */
void rcx_iface_destroy_windows(rcx_iface_t *iface);

#endif
