/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines an adapter's ports, with their addresses and partitions. */
#ifndef TOOLS_RCX_DOCTOR_PORTS_H
#define TOOLS_RCX_DOCTOR_PORTS_H

#include "tools/rcx/support/domain.h"

#include <infiniband/verbs.h>

enum {
    MAX_PORTS = 64,
};

struct port_list {
    unsigned count;
    struct device_name names[MAX_PORTS];
};

/* Adds to the list those that can carry traffic. */
void examine_ports(struct ibv_context *context, unsigned count, struct port_list *usable);

#endif
