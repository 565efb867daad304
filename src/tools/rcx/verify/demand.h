/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios for an ordering level or ECE: whether they can run, and that they got it. */
#ifndef TOOLS_RCX_VERIFY_DEMAND_H
#define TOOLS_RCX_VERIFY_DEMAND_H

#include "tools/rcx/support/opening.h"
#include "tools/rcx/verify/side.h"

/* Skips on both sides, with the reason, if either's adapter or UCX lacks it. */
void demand_skip_if_unmet(const struct side *side, enum demand demand);

/* Fails unless the interface has what was demanded, since the checks would pass without it. */
void demand_check(enum demand demand, struct opening opening);

#endif
