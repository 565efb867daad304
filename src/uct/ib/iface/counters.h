/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters of an interface's parts, by name. */
#ifndef RCX_IFACE_COUNTERS_H
#define RCX_IFACE_COUNTERS_H

#include "uct/ib/iface/iface.h"

bool rcx_counter_read(rcx_iface_t *iface, const char *name, uint64_t *value);
void rcx_counters_log(rcx_iface_t *iface);

#endif
