/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells whether a program has closed its failed UCP endpoints. */
#ifndef RCX_ABI_LOST_EPS_H
#define RCX_ABI_LOST_EPS_H

#include "uct/abi/ucx.h"

#include <ucp/api/ucp_def.h>

/* All zero when it is new. It serves one UCP worker. */
typedef struct {
    char counter[256];
    uint64_t closures_due;
} rcx_lost_eps_t;

void rcx_lost_eps_add(rcx_lost_eps_t *lost, ucp_worker_h worker);

/* Only their number is known, so closing another endpoint counts too. */
bool rcx_lost_eps_remain(const rcx_lost_eps_t *lost);

#endif
