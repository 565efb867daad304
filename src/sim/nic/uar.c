/* SPDX-License-Identifier: BSD-3-Clause */
/* UAR pages: the registers through which drivers ring the adapter. */
#include "sim/nic/uar.h"

#include "sim/base/counters.h"
#include "sim/nic/hooks.h"

#include <stdlib.h>

void uar_start(struct uar *uar)
{
    LIST_INSERT_HEAD(&nic.uars, uar, in_nic);
    count(COUNTER_live_uars);
}

void uar_stop(struct uar *uar)
{
    STRICT_HOOK(uar_stopped, uar);
    LIST_REMOVE(uar, in_nic);
    free(uar->senders);
    counter_add(COUNTER_live_uars, -1);
}
