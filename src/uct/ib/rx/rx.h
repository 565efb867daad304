/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving side of an interface: its CQ, its shared queue and buffers, and delivery. */
#ifndef RCX_RX_RX_H
#define RCX_RX_RX_H

#include "uct/abi/ticker.h"
#include "uct/api/rcx.h"
#include "uct/ib/base/biased_lock.h"
#include "uct/ib/base/slow_progress.h"
#include "uct/ib/config/plan.h"
#include "uct/ib/rx/pack.h"
#include "uct/ib/rx/receive_pool.h"

#include <pthread.h>

typedef struct rcx_rx rcx_rx_t;

/* Whose message a CQE announces. Both are NULL if that endpoint is gone. */
typedef struct {
    uct_ep_h handle;              /* NULL also once the program has destroyed it */
    const rcx_address_t *address; /* of its peer */
} rcx_origin_t;

/* The ways up, all off the path of a plain message. */
typedef struct {
    /* A transport has one of these two: flow control rides on active messages, or goes apart. */
    void (*take_fc_bits)(rcx_rx_t *rx, const rcx_cqe_t *cqe, uint8_t bits);
    void (*take_fc_message)(rcx_rx_t *rx, const rcx_cqe_t *cqe, const uint8_t *message,
                            size_t length);
    void (*failed)(rcx_rx_t *rx, const rcx_cqe_t *cqe);
    rcx_origin_t (*origin)(rcx_rx_t *rx, const rcx_cqe_t *cqe);
} rcx_rx_calls_t;

/* Takes every CQE in the place of rcx_rx_handle_cqe, as tag offload does. */
typedef struct rcx_rx_filter {
    void (*handle)(struct rcx_rx_filter *filter, rcx_cqe_t *cqe);
    uint32_t (*bytes_of)(const struct rcx_rx_filter *filter, const rcx_cqe_t *cqe);
} rcx_rx_filter_t;

struct rcx_rx {
    rcx_completion_queue_t cq;
    rcx_receive_queue_t srq;
    rcx_biased_lock_t srq_lock;   /* for its buffers and for posting; the ticker is the visitor */
    rcx_rx_filter_t *filter;      /* or NULL */
    const rcx_uct_iface_t *iface; /* for its handlers */
    rcx_pack_reader_t pack;       /* that is being delivered */
    rcx_notify_handler_t on_notify;
    void *on_notify_arg;

    /* Constant once open. */
    const rcx_plan_t *plan;
    const rcx_rx_calls_t *calls;
    rcx_adapter_t *adapter;
    rcx_slow_progress_t *slow;

    struct {
        uint64_t messages, bytes; /* if the plan has counters */
        uint64_t dropped;
    } counters;

    const rcx_cqe_t *revoking; /* while the handler of a message that has revoked a key runs */
    rcx_receive_pool_t pool;
    pthread_mutex_t start_lock;
    bool started;
    rcx_ticker_t ticker;
};

/* `rx` must be all zero. This takes no resource. */
void rcx_rx_init(rcx_rx_t *rx, const rcx_plan_t *plan, const rcx_uct_iface_t *iface,
                 rcx_adapter_t *adapter, const rcx_rx_calls_t *calls, rcx_slow_progress_t *slow);

/* The queues take their buffers from `pool`, which need not be ready before rcx_rx_start. */
ucs_status_t rcx_rx_create_queues(rcx_rx_t *rx, rcx_fault_t *fault);
void rcx_rx_destroy_queues(rcx_rx_t *rx);

/* Posts the receives when they are first needed. It may run beside progress. */
ucs_status_t rcx_rx_start(rcx_rx_t *rx, rcx_fault_t *fault);

RCX_INLINE bool rcx_rx_has_started(const rcx_rx_t *rx)
{
    return __atomic_load_n(&rx->started, __ATOMIC_ACQUIRE);
}

/* Once the pool is ready: has a shallow queue grow even if the program never calls progress. */
void rcx_rx_watch(rcx_rx_t *rx);

/* Posts what it can, and leaves slow progress to try again if buffers run out. */
void rcx_rx_refill(rcx_rx_t *rx);

/*
 * These make a shallow queue deeper, and return its depth. The first is the worker's. The second
 * is for UCX's event thread: it goes to the full depth, or returns 0 if the worker is in its way.
 */
uint32_t rcx_rx_deepen_to(rcx_rx_t *rx, uint32_t entries);
uint32_t rcx_rx_deepen_from_outside(rcx_rx_t *rx);

/* Where a queue may be shallow, each entry that the adapter uses brings just one CQE. */
RCX_INLINE bool rcx_rx_is_running_low(const rcx_rx_t *rx)
{
    const rcx_srq_t *srq = &rx->srq.ring;

    return rcx_srq_is_shallow(srq) && rcx_cq_was_written(&rx->cq.ring, srq->posted - srq->margin);
}

/* After a burst of releases. A ring in place cannot be running low unless CQEs are waiting. */
RCX_INLINE void rcx_rx_repost(rcx_rx_t *rx)
{
    if (!rcx_srq_wants_repost(&rx->srq.ring))
        return;

    bool done = rcx_biased_trylock(&rx->srq_lock) &&
                !(rcx_cq_is_ready(&rx->cq.ring) && rcx_rx_is_running_low(rx)) &&
                rcx_srq_repost_in_place(&rx->srq.ring);
    rcx_biased_unlock(&rx->srq_lock);
    if (rcx_unlikely(!done))
        rcx_rx_refill(rx);
}

RCX_INLINE void rcx_rx_set_notify_handler(rcx_rx_t *rx, rcx_notify_handler_t handler, void *arg)
{
    rx->on_notify = handler;
    rx->on_notify_arg = arg;
}

RCX_INLINE const char *rcx_rx_name(const rcx_rx_t *rx)
{
    return rx->adapter->port->name;
}

RCX_INLINE void rcx_rx_expand_cq(rcx_rx_t *rx)
{
    if (rx->cq.plain_copy != NULL)
        rcx_cq_expand(&rx->cq.ring);
}

#endif
