/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the receive queues, and keeps them filled. */
#include "uct/ib/rx/rx.h"

void rcx_rx_init(rcx_rx_t *rx, const rcx_plan_t *plan, const rcx_uct_iface_t *iface,
                 rcx_adapter_t *adapter, const rcx_rx_calls_t *calls, rcx_slow_progress_t *slow)
{
    rx->iface = iface;
    rx->plan = plan;
    rx->calls = calls;
    rx->adapter = adapter;
    rx->slow = slow;
    rx->start_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

ucs_status_t rcx_rx_create_queues(rcx_rx_t *rx, rcx_fault_t *fault)
{
    const rcx_plan_t *plan = rx->plan;
    rcx_srq_spec_t spec = {
        .count = 1U << rcx_log2_up(plan->srq_depth + 1),
        .strides = plan->strides,
        .cyclic = plan->topology == RCX_SRQ_CYCLIC,
        .tags = plan->tags,
        .for_dct = plan->service == RCX_SERVICE_DC,
        .cq = &rx->cq,
        .policy = {plan->topology, plan->srq_depth, plan->srq_batch, plan->segment_size,
                   &rx->pool.source, plan->srq_first_period},
    };
    ucs_status_t status = rcx_adapter_create_cq(rx->adapter, &rx->cq, &plan->rx.cq, fault);

    rcx_cq_set_usual(&rx->cq.ring, MLX5_CQE_RESP_SEND);
    return status != UCS_OK ? status : rcx_adapter_create_srq(rx->adapter, &rx->srq, &spec, fault);
}

void rcx_rx_destroy_queues(rcx_rx_t *rx)
{
    rcx_ticker_stop(&rx->ticker);
    rcx_adapter_destroy_srq(rx->adapter, &rx->srq);
    rcx_adapter_destroy_cq(rx->adapter, &rx->cq);
}

static ucs_status_t post_first(rcx_rx_t *rx, rcx_fault_t *fault)
{
    bool full = rcx_srq_refill(&rx->srq.ring, 0);

    if (rx->srq.ring.posted == 0)
        return rcx_caps_fail_pool(rx->adapter->caps, "receive buffers (RX_BUFS_GROW x SEG_SIZE)",
                                  &rx->plan->rx.pool.uct, rx->plan->segment_size, fault);
    __atomic_store_n(&rx->started, true, __ATOMIC_RELEASE);
    if (!full)
        rcx_task_add(rx->slow, RCX_TASK_REFILL_RECEIVES);
    return UCS_OK;
}

ucs_status_t rcx_rx_start(rcx_rx_t *rx, rcx_fault_t *fault)
{
    pthread_mutex_lock(&rx->start_lock);
    ucs_status_t status = rx->started ? UCS_OK : post_first(rx, fault);
    pthread_mutex_unlock(&rx->start_lock);
    return status;
}

uint32_t rcx_rx_deepen_to(rcx_rx_t *rx, uint32_t entries)
{
    rcx_srq_t *srq = &rx->srq.ring;

    rcx_biased_lock(&rx->srq_lock);
    while (rcx_srq_is_shallow(srq) && srq->depth < entries) {
        rcx_srq_deepen(srq);
        if (!rcx_srq_refill(srq, rcx_cq_held(&rx->cq.ring))) {
            rcx_task_add(rx->slow, RCX_TASK_REFILL_RECEIVES);
            break;
        }
    }

    uint32_t depth = srq->depth;
    rcx_biased_unlock(&rx->srq_lock);
    return depth;
}

uint32_t rcx_rx_deepen_from_outside(rcx_rx_t *rx)
{
    rcx_srq_t *srq = &rx->srq.ring;

    if (!rcx_biased_begin_visit(&rx->srq_lock))
        return 0;
    if (rcx_srq_is_shallow(srq) && !rcx_srq_deepen_fully(srq, &rx->pool.reserve_source))
        rcx_task_add(rx->slow, RCX_TASK_REFILL_RECEIVES);
    rcx_biased_end_visit(&rx->srq_lock);
    return rx->plan->srq_depth;
}

/* It takes no lock, so the answer may be stale. */
static bool is_shallow_and_used_up(const rcx_rx_t *rx)
{
    const rcx_srq_t *srq = &rx->srq.ring;

    return __atomic_load_n(&srq->margin, __ATOMIC_RELAXED) != 0 &&
           rcx_cq_was_written(&rx->cq.ring, __atomic_load_n(&srq->posted, __ATOMIC_RELAXED) - 1);
}

/*
 * A program may wait, without calling progress, for something that its peer does only after a
 * flush. Stock's queue would take the peer's messages meanwhile, so this one must too.
 */
static void deepen_if_used_up(rcx_ticker_t *ticker, uint64_t tick)
{
    rcx_rx_t *rx = rcx_container_of(ticker, rcx_rx_t, ticker);

    (void)tick;
    if (rcx_rx_has_started(rx) && is_shallow_and_used_up(rx))
        rcx_rx_deepen_from_outside(rx);
}

void rcx_rx_watch(rcx_rx_t *rx)
{
    rcx_srq_t *srq = &rx->srq.ring;

    rx->ticker.on_tick = deepen_if_used_up;
    if (!rcx_srq_is_shallow(srq) ||
        (rcx_biased_lock_is_available() && rcx_ticker_start(&rx->ticker) == UCS_OK))
        return;
    while (rcx_srq_is_shallow(srq))
        rcx_srq_deepen(srq);
}

void rcx_rx_refill(rcx_rx_t *rx)
{
    rcx_srq_t *srq = &rx->srq.ring;

    rcx_biased_lock(&rx->srq_lock);
    if (srq->missing == 0 && rcx_rx_is_running_low(rx))
        rcx_srq_deepen(srq);

    bool full = rcx_srq_refill(srq, rcx_cq_held(&rx->cq.ring));
    rcx_biased_unlock(&rx->srq_lock);
    if (full)
        rcx_task_drop(rx->slow, RCX_TASK_REFILL_RECEIVES);
    else
        rcx_task_add(rx->slow, RCX_TASK_REFILL_RECEIVES);
}
