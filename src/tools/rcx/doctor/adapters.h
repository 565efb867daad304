/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the adapters and their ports through libibverbs. */
#ifndef TOOLS_RCX_DOCTOR_ADAPTERS_H
#define TOOLS_RCX_DOCTOR_ADAPTERS_H

#include "tools/rcx/support/domain.h"

enum {
    MAX_PORTS = 64,
};

struct port_list {
    unsigned count;
    struct device_name names[MAX_PORTS];
};

/* Lists the mlx5 ports that can carry traffic. If there is none, it has found an error. */
void examine_adapters(struct port_list *usable);

#endif
