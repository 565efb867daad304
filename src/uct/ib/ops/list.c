/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts a list. Beyond the budget, its WQEs go behind a held doorbell, and the last as any request.
 */
#include "uct/ib/ops/list.h"

#include "uct/ib/ops/rma.h"

/* A list on its way into the ring, beyond the head. */
typedef struct {
    rcx_sender_t *sender;
    rcx_slot_t slot; /* of its first WQE */
    rcx_list_run_t run;
    size_t bbs;      /* of each WQE */
    size_t requests; /* that have been written */
} job_t;

/* The usual case, unless this gives false. */
RCX_INLINE bool write_quickly(job_t *job, rcx_list_writer_t *writer)
{
    const rcx_sq_t *sq = job->sender->sq;
    uint64_t position = job->slot.position;
    size_t count = job->run.list->count;

    if (job->bbs != 1 || job->slot.fenced)
        return false;
    job->run.count = rcx_min(count, sq->txwq.lap_end - position);
    if (!writer(&sq->txwq, position, &job->run))
        return false;
    job->run.first = job->run.count;
    job->run.count = count - job->run.first;
    job->requests = count;
    return job->run.count == 0 || writer(&sq->txwq, position + job->run.first, &job->run);
}

/* For any format, after a fence, and with elements that are empty or wrong. */
static RCX_NOINLINE ucs_status_t write_carefully(job_t *job)
{
    const rcx_sgl_t *list = job->run.list;
    rcx_sender_t *sender = job->sender;
    rcx_txwq_t ring = sender->sq->txwq;
    rcx_wqe_format_t format = sender->sq->format;
    bool puts = job->slot.kind == RCX_KIND_PUT_ZCOPY;
    rcx_wqe_t wqe;
    rcx_segment_t *body = rcx_wqe_set_prefix(&wqe, format, sender->peer.prefix);

    job->requests = 0;
    for (size_t i = 0; i < list->count; i++) {
        size_t length = list->lengths[i];
        rcx_remote_t remote = job->slot.fenced && puts
                                  ? rcx_remote_ordered(list->remote_addrs[i], list->rkeys[i],
                                                       sender->peer.atomic_offset)
                                  : rcx_remote_direct(list->remote_addrs[i], list->rkeys[i]);

        if (length == 0)
            continue;
        if (length < job->run.shortest || length > job->run.longest)
            return rcx_refuse(sender, UCS_ERR_INVALID_PARAM,
                              "element %zu of a list of %s has %zu bytes, outside the limits of %u "
                              "to %u",
                              i, puts ? "puts" : "gets", length, job->run.shortest,
                              job->run.longest);
        rcx_wqe_set_ctrl(&wqe, ring.qpn_word, ring.head, rcx_wqe_segments(format, 2),
                         (rcx_ctrl_t){.opcode = job->run.opcode});
        rcx_segment_set_remote(&body[0], remote.address, remote.key);
        rcx_segment_set_pointer(
            &body[1], rcx_dma((uintptr_t)list->buffers[i], rcx_key_of(list->memhs[i])), length);
        rcx_txwq_place(&ring, &wqe, job->bbs);
        ring.head += job->bbs;
        job->requests++;
    }
    return UCS_OK;
}

static RCX_COLD void observe_up_to(const job_t *job, uint64_t end)
{
    rcx_sq_t *sq = job->sender->sq;
    rcx_wqe_t wqe;

    for (uint64_t position = job->slot.position; position != end; position += job->bbs) {
        rcx_txwq_read(&sq->txwq, position, &wqe);
        rcx_tx_observe(sq->tx, job->slot.kind, &wqe, sq->format);
    }
}

static RCX_COLD void count_get_bytes(rcx_tx_t *tx, const rcx_sgl_t *list, rcx_send_op_t *op)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < list->count; i++)
        bytes += list->lengths[i];
    op->length = rcx_min(bytes, UINT32_MAX);
    op->finish = rcx_uncount_get;
    op->get_bytes_left = &tx->get_bytes_left;
    tx->get_bytes_left -= op->length;
}

RCX_INLINE void submit(job_t *job, uct_completion_t *comp)
{
    rcx_sender_t *sender = job->sender;
    rcx_sq_t *sq = sender->sq;
    rcx_tx_t *tx = sq->tx;
    rcx_slot_t *slot = &job->slot;
    uint64_t last = slot->position + (job->requests - 1) * job->bbs;
    rcx_send_op_t *op = rcx_pool_take(slot->pool);
    bool is_in_batch = sq->held;

    if (rcx_unlikely(slot->fenced))
        rcx_sender_obey_fence(sender, slot->kind, rcx_txwq_at(&sq->txwq, slot->position),
                              slot->position + job->bbs);
    if (rcx_unlikely(tx->observed))
        observe_up_to(job, last);
    if (slot->kind == RCX_KIND_GET_ZCOPY && rcx_unlikely(tx->plan->get_bytes != INT64_MAX))
        count_get_bytes(tx, job->run.list, op);
    rcx_sq_follow(sq, rcx_txwq_at(&sq->txwq, slot->position));
    op->comp = comp;
    op->owner = &sender->user;
    rcx_sq_track(sq, op, last);
    if (!is_in_batch)
        rcx_sq_hold(sq, &sender->user);
    rcx_sq_take_in(sq, last, job->requests - 1);

    slot->wqe = rcx_txwq_at(&sq->txwq, last);
    slot->position = last;
    slot->fenced = false;
    if (rcx_unlikely(job->bbs != 1)) {
        rcx_txwq_read(&sq->txwq, last, &tx->aside);
        slot->wqe = &tx->aside;
    }
    slot->wqe->ctrl.flags |= RCX_WQE_SIGNALLED;
    rcx_sender_commit(sender, slot, job->bbs);
    if (!is_in_batch)
        rcx_sq_release(sq);
}

RCX_INLINE rcx_list_run_t run_of(const rcx_sender_t *sender, const rcx_limits_t *limits,
                                 rcx_kind_t kind, const rcx_sgl_t *list)
{
    bool puts = kind == RCX_KIND_PUT_ZCOPY;

    return (rcx_list_run_t){.list = list,
                            .count = list->count,
                            .opcode = puts ? MLX5_OPCODE_RDMA_WRITE : MLX5_OPCODE_RDMA_READ,
                            .shortest = puts ? 1 : limits->shortest_get,
                            .longest = puts ? limits->message : limits->get,
                            .prefix = sender->sq->format.prefix != 0 ? sender->peer.prefix : NULL};
}

static RCX_NOINLINE ucs_status_t post_slowly(rcx_sender_t *sender, const rcx_limits_t *limits,
                                             rcx_list_writer_t *writer, rcx_kind_t kind,
                                             const rcx_sgl_t *list, uct_completion_t *comp)
{
    rcx_sq_t *sq = sender->sq;
    job_t job = {
        .sender = sender,
        .slot = {.pool = &sq->tx->ops, .kind = kind},
        .run = run_of(sender, limits, kind, list),
        .bbs = rcx_bbs_for(rcx_wqe_segments(sq->format, 2)),
    };

    if (rcx_unlikely(list->count > limits->list))
        return rcx_refuse(sender, UCS_ERR_INVALID_PARAM,
                          "a list of %zu elements exceeds the limit of %u", list->count,
                          limits->list);
    if (rcx_unlikely(list->count == 0))
        return UCS_OK;
    rcx_sq_stop_gathering(sq);
    if (!rcx_sender_admit(sender, &job.slot))
        return job.slot.status;
    if (rcx_unlikely(!rcx_sq_would_take_list(sq, list->count * job.bbs))) {
        sender->refused_list_bbs = list->count * job.bbs;
        /* Only a completion gives back the CQ entries of what is in flight. */
        if (!sq->held && !rcx_sq_expects_cqe(sq))
            rcx_sq_signal_newest(sq);
        return UCS_ERR_NO_RESOURCE;
    }

    sender->refused_list_bbs = 0;
    rcx_sq_reserve_for_list(sq, list->count * job.bbs);
    if (rcx_unlikely(!write_quickly(&job, writer))) {
        ucs_status_t status = write_carefully(&job);

        if (status != UCS_OK || job.requests == 0)
            return status;
    }
    submit(&job, comp);
    return UCS_INPROGRESS;
}

/* A borrowed queue, counters and a limit on gets each need the slow path's accounts. */
RCX_INLINE bool is_within_budget(const rcx_sender_t *sender, const rcx_limits_t *limits,
                                 size_t count)
{
    const rcx_sq_t *sq = sender->sq;
    const rcx_tx_t *tx = sq->tx;

    return count - 1 < limits->list && sq->txwq.head + count <= sq->budget.accesses &&
           sq->format.prefix == 0 && sq->user == &sender->user && tx->ops.free != NULL &&
           !tx->observed && tx->plan->get_bytes == INT64_MAX;
}

ucs_status_t rcx_post_list(rcx_sender_t *sender, const rcx_limits_t *limits,
                           rcx_list_writer_t *writer, rcx_kind_t kind, const rcx_sgl_t *list,
                           uct_completion_t *comp)
{
    rcx_sq_t *sq = sender->sq;
    uint64_t first = sq->txwq.head;

    if (!is_within_budget(sender, limits, list->count))
        return post_slowly(sender, limits, writer, kind, list, comp);

    rcx_list_run_t run = run_of(sender, limits, kind, list);
    if (rcx_unlikely(!writer(&sq->txwq, first, &run)))
        return post_slowly(sender, limits, writer, kind, list, comp);

    uint64_t last = first + list->count - 1;
    rcx_send_op_t *op = rcx_pool_take(&sq->tx->ops);
    op->comp = comp;
    rcx_sq_track(sq, op, last);
    rcx_txwq_at(&sq->txwq, last)->ctrl.flags |= RCX_WQE_SIGNALLED;
    sq->signals.newest = last;
    sq->txwq.tally += list->count * RCX_TALLY_UNCHARGED;
    sq->txwq.head = last + 1;
    sender->refused_list_bbs = 0;
    rcx_txwq_ring(&sq->txwq, sq->tx->mmio_mode, first, last);
    return UCS_INPROGRESS;
}
