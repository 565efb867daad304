/* SPDX-License-Identifier: BSD-3-Clause */
/* All that an interface decides when it opens, from its settings and the adapter's capabilities. */
#ifndef RCX_CONFIG_PLAN_H
#define RCX_CONFIG_PLAN_H

#include "uct/ib/base/buffer_pool.h"
#include "uct/ib/config/settings.h"
#include "uct/ib/mlx5/dev/adapter.h"

extern const char *const rcx_topology_names[];

typedef struct {
    rcx_cq_spec_t cq;
    uint8_t scatter; /* 0, 32 or 64 bytes */
    rcx_pool_plan_t pool;
} rcx_direction_plan_t;

typedef struct {
    double bcopy, cqe, doorbell, fetch, post;
} rcx_overheads_t;

typedef struct {
    uint32_t initiators;    /* at most, in a pool */
    uint64_t quota;         /* WQEBBs */
    uint64_t request_ticks; /* until an endpoint asks for credits again */
    uint8_t version, reverse_sl, dct_port;
    bool short_av, on_any_port, dci_handshake, dct_handshake;
} rcx_dc_plan_t;

typedef struct {
    rcx_service_t service;
    uint32_t ring_bbs;
    uint32_t max_in_flight;   /* WQEBBs */
    uint32_t signal_interval; /* WQEBBs; a power of two */
    int64_t window, soft_credits, hard_credits;
    uint8_t fence_flag; /* 0 if fences do nothing */
    bool fence_on_flush;
    bool fence_needs_read; /* no key orders a put behind earlier ones */

    uint32_t segment_size;
    uint32_t max_get;
    int64_t get_bytes;
    rcx_direction_plan_t tx, rx;

    rcx_topology_t topology;
    uint32_t srq_depth, srq_batch, strides;
    uint32_t srq_first_period; /* 0 unless the queue starts shallow */
    uint32_t tags;             /* the length of the tag list, or 0 */
    uint32_t tag_segment_size;

    uint32_t dm_size, dm_count;
    rcx_reliability_t reliability;
    uint8_t counter_set;
    rcx_overheads_t overheads;
    bool avx2, counters, trace, coalesces;
    double max_hold_time;
    rcx_dc_plan_t dc;
    struct {
        double connect_timeout;
        uint32_t least_window;
    } xrc;
} rcx_plan_t;

typedef struct {
    const rcx_settings_t *settings;
    const rcx_md_t *md;
    const rcx_caps_t *caps;
    rcx_port_t *port; /* its service level may change */
    bool devx;
    bool connects_by_devx; /* also where verbs make the queues */
    bool has_tag_callbacks;
} rcx_plan_input_t;

/*
 * Keeps nothing allocated. It fails only where stock would, or where data would be lost; the fault
 * then names the setting. Whatever else cannot be honoured is replaced, with a note.
 */
ucs_status_t rcx_plan_make(rcx_plan_t *plan, const rcx_plan_input_t *input, rcx_fault_t *fault);

/* The steps of that for the ordering level, fences, ECE and the service level; and the last, for
 * DC. */
ucs_status_t rcx_plan_ordering(rcx_plan_t *plan, const rcx_plan_input_t *input, rcx_fault_t *fault);
ucs_status_t rcx_plan_dc(rcx_plan_t *plan, const rcx_plan_input_t *input, rcx_fault_t *fault);

/* `lack` says what is missing, or is NULL. Only "y" deserves a note; "try" and "auto" just ask. */
static inline bool rcx_plan_negotiate(const rcx_plan_input_t *in, const char *name,
                                      unsigned long wish, const char *lack)
{
    if (wish == UCS_YES && lack != NULL)
        rcx_note_lack(in->settings->notes, name, in->port, lack, "n");
    return wish != UCS_NO && lack == NULL;
}

static inline bool rcx_plan_places_directly(const rcx_plan_t *plan)
{
    return plan->reliability.ordering.level == RCX_UNORDERED_ALL;
}

#define RCX_NEEDS_DEVX "it needs DEVX, which is off or which the adapter lacks"

/* Notes each setting that the plan has left without an effect. */
void rcx_plan_note_unused_settings(const rcx_plan_t *plan, const rcx_plan_input_t *input);

#endif
