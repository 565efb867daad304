/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the adapters and their offloads through libibverbs. */
#ifndef TOOLS_RCX_DOCTOR_ADAPTERS_H
#define TOOLS_RCX_DOCTOR_ADAPTERS_H

#include "tools/rcx/doctor/ports.h"

/* Lists the mlx5 ports that can carry traffic. If there is none, it has found an error. */
void examine_adapters(struct port_list *usable);

#endif
