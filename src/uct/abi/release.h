/* SPDX-License-Identifier: BSD-3-Clause */
/* What differs between the versions of UCX. One row is chosen when rcx is loaded. */
#ifndef RCX_ABI_RELEASE_H
#define RCX_ABI_RELEASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RCX_OLDEST_UCX 13
#define RCX_NEWEST_UCX 23 /* the development branch */
#define RCX_UCX_RANGE  "1.13 to 1.23"

typedef struct {
    unsigned minor;

    /* Private layouts, in bytes. */
    struct {
        size_t callback, callback_queue; /* sizes; a worker starts with such a queue */
        size_t field, settings_entry;    /* sizes, in libucs's tables of settings */
        size_t component_calls;          /* after md_open */
        size_t pd_in_md, quota_in_pool;  /* offsets */
        bool rates_paths;                /* a performance request has path_bandwidth */
    } layout;

    /* Stock's defaults. They are arrays, so that a table of settings can point at them. */
    struct {
        char allocators[32], initiators[4], ece[8], send_overhead[64];
    } defaults;

    /* 0 where there is no such flag. */
    uint64_t inter_node_flag, put_am_order_flag;
    unsigned speed_change_event;

    uint32_t auto_ece_word;
    bool has_ece, has_remote_flush, has_flush_feature, pools_have_growth_settings;
    bool marks_hexadecimal;      /* in its VFS */
    bool has_reach_v2;           /* before that, libuct exports the call but aborts in it */
    bool domain_passes_on_death; /* of its device, to every awaited event */
    bool names_idle_atomic_id;   /* without DEVX, an id by which it never shifted its keys */
    bool dc_address_tells_of_reads;
    /* No address says how a QP orders its data, so rcx must ask what stock asks. */
    bool asks_for_ordering;
    bool knows_xdr, asks_for_port_speed, always_wants_best_route;
    /*
     * UCP fences before the message that ends a put rendezvous, except in 1.22. The next rendezvous
     * must not wait for that fence, so stock either never flags a put, or lets the message end it.
     */
    bool send_loosens_fence, send_ends_fence;
    bool relaxing_drops_ordered_keys; /* with PCI_RELAXED_ORDERING=y */
} rcx_release_t;

extern __attribute__((visibility("hidden"))) rcx_release_t rcx_release;

static inline bool rcx_release_is_known(unsigned major, unsigned minor)
{
    return major == 1 && minor >= RCX_OLDEST_UCX && minor <= RCX_NEWEST_UCX;
}

void rcx_release_choose(unsigned minor);

#endif
