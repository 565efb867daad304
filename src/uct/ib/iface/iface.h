/* SPDX-License-Identifier: BSD-3-Clause */
/* An interface: one worker's use of one port. This is the part that every transport has. */
#ifndef RCX_IFACE_IFACE_H
#define RCX_IFACE_IFACE_H

#include "uct/abi/v2.h"
#include "uct/ib/mlx5/dev/monitor.h"
#include "uct/ib/ops/calls.h"
#include "uct/ib/ops/limits.h"
#include "uct/ib/tag/tags.h"

typedef struct rcx_iface rcx_iface_t;

typedef enum {
    RCX_WIDTH_PORTABLE,
    RCX_WIDTH_AVX2,
    RCX_WIDTHS
} rcx_width_t;

/* What a transport adds: its endpoints, and how the parts below find them. */
typedef struct {
    size_t iface_size; /* its interface starts with an rcx_iface_t */
    rcx_wqe_format_t format;
    const rcx_post_calls_t *posts[RCX_WIDTHS][RCX_POST_MODES];

    /* Sets up its own part, which is all zero, and adds the calls on endpoints and addresses. */
    void (*init)(rcx_iface_t *iface, uct_iface_ops_t *ops);
    void (*destroy_eps)(rcx_iface_t *iface);
    void (*describe)(const rcx_iface_t *iface, uct_iface_attr_t *attr);
    rcx_v2_calls_t v2;

    /* For slow progress. */
    void (*finish_failure)(rcx_iface_t *iface);
    void (*fail_all_eps)(rcx_iface_t *iface);
    void (*reap_retired_eps)(rcx_iface_t *iface);

    rcx_tx_calls_t tx;
    rcx_rx_calls_t rx;
    rcx_sender_calls_t sender;
    rcx_find_tag_peer_t *find_tag_peer;
} rcx_transport_t;

struct rcx_iface {
    rcx_uct_iface_t base;
    rcx_slow_progress_t slow;
    rcx_rx_t rx;
    rcx_limits_t limits;
    rcx_proto_t proto;
    rcx_tags_t *tags; /* NULL without tag offload */

    /* The data path, as chosen at open. */
    struct {
        ucs_callback_t progress;
        ucs_callback_t poll; /* what `progress` runs after it has expanded compressed CQEs */
        unsigned (*poll_send_cq)(rcx_iface_t *, rcx_cq_t *);
        const rcx_post_calls_t *posts;
    } path;

    const rcx_transport_t *transport;
    rcx_internal_ops_t internal_ops;
    rcx_md_t md;
    rcx_md_facts_t facts;
    rcx_port_t port;
    rcx_caps_t caps;
    rcx_plan_t plan;
    rcx_adapter_t adapter;
    rcx_monitor_t monitor;
    unsigned paths;
    bool publishes_flush_key;
    bool devx_refused;
    bool failing_all_eps;

    rcx_tx_t tx; /* last, for the size of its table */
};

RCX_INLINE rcx_iface_t *rcx_iface_of(uct_iface_h iface)
{
    return (rcx_iface_t *)iface;
}

#endif
