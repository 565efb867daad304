/* SPDX-License-Identifier: BSD-3-Clause */
/* Control over the adapter, as far as there is any: only a simulated one can be held still. */
#ifndef TOOLS_RCX_SUPPORT_ADAPTER_CONTROL_H
#define TOOLS_RCX_SUPPORT_ADAPTER_CONTROL_H

#include <stdbool.h>

bool adapter_is_simulated(void);

void adapter_hold(void);
void adapter_release(void);

/* Returns when the adapter has done the work that it was given. */
void adapter_settle(void);

/* For a polling loop that found nothing: a simulated adapter needs the processor too. */
void adapter_yield(void);

#endif
