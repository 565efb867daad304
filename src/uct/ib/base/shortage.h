/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out which limit made an allocation fail. */
#ifndef RCX_BASE_SHORTAGE_H
#define RCX_BASE_SHORTAGE_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the adapter has only so much of, for all processes together. */
typedef enum {
    RCX_SUPPLY_NONE,
    RCX_SUPPLY_QPS,
    RCX_SUPPLY_CQS,
    RCX_SUPPLY_SRQS,
    RCX_SUPPLY_KEYS,
    RCX_SUPPLY_UAR_PAGES,
    RCX_SUPPLY_DEVICE_MEMORY,
    RCX_SUPPLIES
} rcx_supply_t;

/* What a call that failed was to obtain. */
typedef struct {
    size_t bytes; /* of host memory */
    size_t pinned_bytes;
    rcx_supply_t supply;
    uint64_t supply_size; /* 0 if unknown */
    unsigned held;        /* by this interface; 0 if not counted */
} rcx_demand_t;

/* Whether the limit on locked memory is at least so high, or does not bind this process. */
bool rcx_may_pin(struct ibv_pd *pd, size_t bytes);

/* Each appends the limits as observed, then the likely cause and its remedy. */
void rcx_explain_shortage(char *text, size_t size, rcx_demand_t demand);
void rcx_explain_descriptor_shortage(char *text, size_t size);

#endif
