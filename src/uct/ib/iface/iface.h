/* SPDX-License-Identifier: BSD-3-Clause */
/* An interface: one worker's use of one port. This is the part that every transport has. */
#ifndef RCX_IFACE_IFACE_H
#define RCX_IFACE_IFACE_H

#include "uct/abi/v2.h"
#include "uct/ib/iface/survey.h"
#include "uct/ib/mlx5/dev/monitor.h"
#include "uct/ib/ops/calls.h"
#include "uct/ib/ops/limits.h"
#include "uct/ib/ops/list.h"
#include "uct/ib/tag/tags.h"

typedef struct rcx_iface rcx_iface_t;

typedef enum {
    RCX_WIDTH_PORTABLE,
    RCX_WIDTH_AVX2,
    RCX_WIDTHS
} rcx_width_t;

/* The posting functions for one format of WQE. */
typedef struct {
    rcx_wqe_format_t format;
    const rcx_post_calls_t *posts[RCX_WIDTHS][RCX_POST_MODES];
} rcx_posting_t;

/* What coalescing stands in front of. */
typedef struct {
    uct_iface_ops_t uct;
    __typeof__(rcx_put_notify_short) *notify_short;
    __typeof__(rcx_put_notify_zcopy) *notify_zcopy;
} rcx_direct_posts_t;

/* What a transport adds: its endpoints, and how the parts below find them. */
typedef struct {
    rcx_service_t service;
    size_t iface_size; /* its interface starts with an rcx_iface_t */
    const rcx_posting_t *(*posting)(const rcx_plan_t *plan);

    /* Sets up its own part, which is all zero, and adds the calls on endpoints and addresses. */
    void (*init)(rcx_iface_t *iface, uct_iface_ops_t *ops);
    /* Must make a QP: only that shows whether there is BlueFlame, and whether the driver works. */
    ucs_status_t (*create_queues)(rcx_iface_t *iface, rcx_fault_t *fault);
    void (*destroy_queues)(rcx_iface_t *iface); /* may be NULL */
    void (*destroy_eps)(rcx_iface_t *iface);
    void (*describe)(const rcx_iface_t *iface, uct_iface_attr_t *attr);
    rcx_v2_calls_t v2;
    bool (*peer_takes_packs)(uct_ep_h ep);

    /* For another thread than the worker's. False if it would have to wait for that. */
    bool (*survey)(rcx_iface_t *iface, rcx_survey_t *survey);

    /* Moves the sender's QPs to the error state, where they touch no buffer. */
    ucs_status_t (*halt)(rcx_sender_t *sender, rcx_fault_t *fault);

    /* For slow progress. */
    void (*finish_failure)(rcx_iface_t *iface);
    void (*fail_all_eps)(rcx_iface_t *iface);
    void (*reap_retired_eps)(rcx_iface_t *iface);

    /* NULL unless it lends send queues. The second returns how many senders it has served. */
    void (*borrow_queue)(uct_ep_h ep);
    unsigned (*lend_queues)(rcx_iface_t *iface);
    void (*run_timers)(rcx_iface_t *iface);

    rcx_tx_calls_t tx;
    rcx_rx_calls_t rx;
    rcx_sender_calls_t sender;
    rcx_tag_calls_t tags;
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
        __typeof__(rcx_put_notify_short) *notify_short;
        __typeof__(rcx_put_notify_zcopy) *notify_zcopy;
        rcx_list_writer_t *write_list;
        rcx_direct_posts_t direct; /* with coalescing, as is the next */
        size_t packed_below;
    } path;

    const rcx_transport_t *transport;
    rcx_internal_ops_t internal_ops;
    rcx_md_t md;
    rcx_port_state_t rated_state; /* in which `facts` were learnt */
    rcx_md_facts_t facts;
    struct {
        rcx_ticker_t ticker;
        uint64_t last_seen;
        uct_async_event_cb_t on_change;
        void *arg;
    } speed;
    rcx_port_t port;
    rcx_caps_t caps;
    rcx_plan_t plan;
    rcx_adapter_t adapter;
    rcx_monitor_t monitor;
    rcx_surveyor_t surveyor;
    uint64_t failed_eps;
    ucs_list_link_t windows;
    unsigned paths;
    bool publishes_flush_key;
    bool wants_puts;
    unsigned calling_back; /* calls under way, outside the polling loops, that run callbacks */
    const struct rcx_failure *failure; /* the innermost that is under way */

    rcx_tx_t tx; /* last, for the size of its table */
};

RCX_INLINE rcx_iface_t *rcx_iface_of(uct_iface_h iface)
{
    return (rcx_iface_t *)iface;
}

#endif
