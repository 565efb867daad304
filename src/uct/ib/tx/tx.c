/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up what the send queues share, and keeps the table that leads from a CQE to its queue. */
#include "uct/ib/tx/tx.h"

#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/rx/am_header.h"

#include <sys/mman.h>

/* For fetching atomics: as many in flight as stock's CQ holds. */
static const rcx_pool_plan_t reply_pool = {{4096, 128, SIZE_MAX, 1}, 1024};

static rcx_sq_t *empty_page[RCX_SQ_PAGE_SIZE];

void rcx_tx_init(rcx_tx_t *tx, const rcx_plan_t *plan, rcx_wqe_format_t format,
                 rcx_adapter_t *adapter, const rcx_tx_calls_t *calls, rcx_slow_progress_t *slow)
{
    tx->device_slots = &tx->no_slots;
    tx->get_bytes_left = plan->get_bytes;
    tx->max_in_flight = rcx_max(plan->max_in_flight, format.max_bbs);
    tx->signal_interval = plan->signal_interval;
    tx->format = format;
    tx->observed = plan->counters || plan->trace;
    tx->plan = plan;
    tx->calls = calls;
    tx->adapter = adapter;
    tx->slow = slow;
    ucs_list_head_init(&tx->budgeted);
    ucs_list_head_init(&tx->unsignalled);
    for (size_t i = 0; i < RCX_SQ_PAGES; i++)
        tx->sq_pages[i] = empty_page;
    tx->am_buffer_room = plan->segment_size - RCX_AM_HEADER_SIZE;
}

ucs_status_t rcx_tx_create_pools(rcx_tx_t *tx, rcx_uct_iface_t *iface, rcx_fault_t *fault)
{
    const rcx_plan_t *plan = tx->plan;
    ucs_status_t status =
        rcx_pool_init_pinned(&tx->buffers, iface, plan->segment_size, &plan->tx.pool, fault);

    if (status == UCS_OK && plan->strides > 1)
        status = rcx_pool_init_pinned(&tx->tag_buffers, iface, plan->tag_segment_size,
                                      &plan->tx.pool, fault);
    if (status == UCS_OK)
        status = rcx_pool_init_pinned(&tx->replies, iface, 0, &reply_pool, fault);
    if (status != UCS_OK)
        return status;

    if (!rcx_pool_refill(&tx->ops))
        return rcx_fail_allocation(fault, "the state of requests", sizeof(rcx_send_op_t));

    const rcx_send_op_t *sink = rcx_pool_get(&tx->replies);
    if (sink == NULL)
        return rcx_caps_fail_pool(tx->adapter->caps, "buffers for the replies of atomics",
                                  &reply_pool.uct, 0, fault);
    tx->sink = rcx_send_op_memory(sink);
    return UCS_OK;
}

const char *rcx_tx_join_device_pool(rcx_tx_t *tx, rcx_fault_t *fault)
{
    const rcx_adapter_t *adapter = tx->adapter;
    rcx_shared_key_t key = {adapter->worker, adapter->md->pd, RCX_SHARED_DEVICE_MEMORY, 0};

    if (!rcx_caps_have_device_memory(adapter->caps))
        return "the adapter has none";
    if (tx->plan->fence_needs_read)
        return "it needs an ordered key";
    if (tx->plan->dm_count == 0)
        return "DM_COUNT or DM_SIZE is 0";
    if (!adapter->blueflame)
        return "it needs write combining";
    if (rcx_device_pool_join(key, adapter->caps, tx->plan->dm_size, tx->plan->dm_count,
                             &tx->device_pool, fault) != UCS_OK) {
        ucs_diag("rcx: %s: sending without device memory: %s", rcx_tx_name(tx), fault->text);
        return fault->text;
    }
    tx->device_slots = &tx->device_pool->slots;
    tx->device_slot_size = tx->device_pool->slot_size;
    return NULL;
}

void rcx_tx_cleanup(rcx_tx_t *tx)
{
    rcx_pool_t *pools[] = {&tx->ops, &tx->replies, &tx->buffers, &tx->tag_buffers};

    if (tx->device_pool != NULL)
        rcx_device_pool_leave(tx->device_pool);
    for (size_t i = 0; i < RCX_COUNT_OF(pools); i++)
        rcx_pool_cleanup(pools[i]);
    for (size_t i = 0; i < RCX_SQ_PAGES; i++) {
        if (tx->sq_pages[i] != empty_page)
            munmap(tx->sq_pages[i], sizeof(empty_page));
    }
}

ucs_status_t rcx_tx_fail_buffers(const rcx_tx_t *tx, rcx_fault_t *fault)
{
    return rcx_caps_fail_pool(tx->adapter->caps, "send buffers (TX_BUFS_GROW x SEG_SIZE)",
                              &tx->plan->tx.pool.uct, tx->plan->segment_size, fault);
}

ucs_status_t rcx_tx_reserve_cq(rcx_tx_t *tx, rcx_send_cq_t **cq, rcx_fault_t *fault)
{
    while ((*cq = rcx_send_cq_find_room(&tx->cq)) == NULL) {
        rcx_send_cq_t *added;
        ucs_status_t status = rcx_send_cq_add(tx->adapter, &tx->cq, &added, fault);

        if (status != UCS_OK)
            return status;
        rcx_task_add(tx->slow, RCX_TASK_MORE_SEND_CQS);
        /* The worker may be asleep, waiting on the CQs that there were. */
        if (tx->armed)
            rcx_cq_arm(&added->queue.ring, false);
    }
    (*cq)->free_reservations--;
    return UCS_OK;
}

ucs_status_t rcx_tx_map_qp(rcx_tx_t *tx, uint32_t qpn, rcx_sq_t *sq, rcx_fault_t *fault)
{
    rcx_sq_t ***page = &tx->sq_pages[qpn >> RCX_SQ_PAGE_BITS];

    if (*page == empty_page) {
        rcx_sq_t **fresh = mmap(NULL, sizeof(empty_page), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (fresh == MAP_FAILED)
            return rcx_fail_allocation(fault, "the table of QPs", sizeof(empty_page));
        __atomic_store_n(page, fresh, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&(*page)[qpn % RCX_SQ_PAGE_SIZE], sq, __ATOMIC_RELEASE);
    return UCS_OK;
}

void rcx_tx_unmap_qp(rcx_tx_t *tx, uint32_t qpn, const rcx_sq_t *sq)
{
    if (rcx_tx_find_sq(tx, qpn) == sq)
        tx->sq_pages[qpn >> RCX_SQ_PAGE_BITS][qpn % RCX_SQ_PAGE_SIZE] = NULL;
}

void rcx_tx_expand_cqs(rcx_tx_t *tx)
{
    for (rcx_send_cq_t *cq = &tx->cq; cq != NULL; cq = rcx_send_cq_next(cq)) {
        if (cq->queue.plain_copy != NULL)
            rcx_cq_expand(&cq->queue.ring);
    }
}

static bool holds_for_any_cq(const rcx_tx_t *tx, bool (*test)(const rcx_cq_t *))
{
    for (const rcx_send_cq_t *cq = &tx->cq; cq != NULL; cq = rcx_send_cq_next(cq)) {
        if (test(&cq->queue.ring))
            return true;
    }
    return false;
}

static bool is_in_burst(const rcx_cq_t *cq)
{
    return rcx_cq_is_in_burst(cq);
}

bool rcx_tx_has_cqe(const rcx_tx_t *tx)
{
    return holds_for_any_cq(tx, rcx_cq_has_more);
}

bool rcx_tx_is_in_burst(const rcx_tx_t *tx)
{
    return holds_for_any_cq(tx, is_in_burst);
}

void rcx_tx_arm(rcx_tx_t *tx, bool wanted)
{
    tx->armed = wanted;
    for (rcx_send_cq_t *cq = &tx->cq; wanted && cq != NULL; cq = rcx_send_cq_next(cq))
        rcx_cq_arm(&cq->queue.ring, false);
}

void rcx_tx_observe(rcx_tx_t *tx, rcx_kind_t kind, const rcx_wqe_t *wqe, rcx_wqe_format_t format)
{
    const uint8_t *qpn = wqe->ctrl.qpn;

    tx->counters.requests[kind]++;
    tx->counters.bytes[kind] += rcx_wqe_payload(wqe, format);
    if (tx->plan->trace)
        rcx_print("rcx: %s: WQE on QP 0x%02x%02x%02x: %s: %s", rcx_tx_name(tx), qpn[0], qpn[1],
                  qpn[2], rcx_kinds[kind].name, rcx_describe_wqe(wqe, format).text);
}
