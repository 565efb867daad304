/* SPDX-License-Identifier: BSD-3-Clause */
/* The state that the parts of the adapter share. */
#include "sim/nic/nic.h"

#include "sim/base/options.h"

struct nic nic;

struct trigger *nic_due_trigger(void)
{
    for (unsigned i = 0; i < sim_options.num_triggers; i++)
        if (sim_options.triggers[i].wqes <= nic.wqes_started)
            return &sim_options.triggers[i];
    return NULL;
}
