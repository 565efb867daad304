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
        .cq = &rx->cq,
        .policy = {plan->topology, plan->srq_depth, plan->srq_batch, plan->segment_size,
                   &rx->pool.source},
    };
    ucs_status_t status = rcx_adapter_create_cq(rx->adapter, &rx->cq, &plan->rx.cq, fault);

    rcx_cq_set_usual(&rx->cq.ring, MLX5_CQE_RESP_SEND);
    return status != UCS_OK ? status : rcx_adapter_create_srq(rx->adapter, &rx->srq, &spec, fault);
}

void rcx_rx_destroy_queues(rcx_rx_t *rx)
{
    rcx_adapter_destroy_srq(rx->adapter, &rx->srq);
    rcx_adapter_destroy_cq(rx->adapter, &rx->cq);
}

static ucs_status_t post_first(rcx_rx_t *rx, rcx_fault_t *fault)
{
    bool full = rcx_srq_refill(&rx->srq.ring, 0);

    if (rx->srq.ring.posted == 0)
        return rcx_caps_fail_pool(rx->adapter->caps, "receive buffers (RX_BUFS_GROW x SEG_SIZE)",
                                  &rx->plan->rx.pool, rx->plan->segment_size, fault);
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

void rcx_rx_refill(rcx_rx_t *rx)
{
    if (rcx_srq_refill(&rx->srq.ring, rcx_cq_held(&rx->cq.ring)))
        rcx_task_drop(rx->slow, RCX_TASK_REFILL_RECEIVES);
    else
        rcx_task_add(rx->slow, RCX_TASK_REFILL_RECEIVES);
}
