/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Why a set-up step failed. The layer that finds a fault words it; the caller logs it once, or
 * drops it when it has something to fall back on.
 */
#ifndef RCX_BASE_FAULT_H
#define RCX_BASE_FAULT_H

#include "uct/abi/ucx.h"
#include "uct/ib/base/shortage.h"
#include "uct/ib/base/text.h"

#include <infiniband/verbs.h>

typedef struct {
    int error; /* errno, if a call failed */
    char text[768];
} rcx_fault_t;

/* Each returns the status to pass up. */
RCX_PRINTF(3)
ucs_status_t rcx_fail(rcx_fault_t *fault, ucs_status_t status, const char *format, ...);
ucs_status_t rcx_fail_call(rcx_fault_t *fault, const char *call, int error, rcx_demand_t demand);
ucs_status_t rcx_fail_allocation(rcx_fault_t *fault, const char *what, size_t bytes);

/* As opposed to a shortage, a breakdown or a wrong setting, which no other way would mend. */
bool rcx_fault_is_refusal(const rcx_fault_t *fault);

#endif
