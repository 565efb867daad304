/* SPDX-License-Identifier: BSD-3-Clause */
/* Places arriving messages in receive buffers. */
#include "sim/nic/receive.h"

#include "sim/nic/tag.h"

#define FIRST_OF_MESSAGE (1U << 29)
#define LAST_OF_MESSAGE  (1U << 30)

/* Fills a whole WQE with a message. */
static enum verdict fill_buffer(struct qp *qp, const struct fragment *fragment)
{
    const struct packet *packet = fragment->packet;
    struct completion completion = receive_completion(qp, packet);
    bool in_cqe = packet->total <= qp->inline_receive;
    uint8_t syndrome = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;

    if (!qp->cannot_fault || !scatter_list_may_fault(qp->rx.slot.list))
        syndrome = scatter(qp->rq->pd, qp->rx.slot.list, fragment->offset,
                           in_cqe ? NULL : fragment->data, fragment->length);
    if (syndrome) {
        qp->rx.target = INBOUND_NONE;
        return receive_fail(qp, &qp->rx.slot, syndrome);
    }
    if (fragment_is_last(fragment)) {
        receive_name_slot(&completion, &qp->rx.slot);
        completion.cqe.byte_cnt = htobe32(packet->total);
        completion.cqe.app_op = qp->rx.app_op;
        completion_inline(&completion, fragment->data, packet->total, qp->inline_receive);
        receive_post(qp, &completion);
    }
    return VERDICT_DONE;
}

/* Fills one stride with one packet, which gets a CQE of its own. */
static enum verdict fill_stride(struct qp *qp, const struct fragment *fragment)
{
    bool is_last = fragment_is_last(fragment);
    struct completion completion = receive_completion(qp, fragment->packet);
    const struct rq_slot *slot = &qp->rx.slot;
    bool in_cqe = fragment->packet->total <= qp->inline_receive;
    uint8_t syndrome = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;

    if (fragment->length <= qp->rq->stride_size)
        syndrome = scatter(qp->rq->pd, slot->list, (uint64_t)slot->stride * qp->rq->stride_size,
                           in_cqe ? NULL : fragment->data, fragment->length);
    if (syndrome)
        return receive_fail(qp, slot, syndrome);

    if (!is_last) {
        completion.cqe.op_own = MLX5_CQE_RESP_SEND << 4;
        completion.cqe.imm_inval_pkey = 0;
        completion.solicited = false;
    }
    receive_name_slot(&completion, slot);
    completion.cqe.byte_cnt = htobe32(fragment->length | (fragment->offset ? 0 : FIRST_OF_MESSAGE) |
                                      (is_last ? LAST_OF_MESSAGE : 0));
    completion.cqe.app_op = qp->rx.app_op;
    completion_inline(&completion, fragment->data, fragment->packet->total, qp->inline_receive);
    receive_post(qp, &completion);
    return VERDICT_DONE;
}

enum verdict receive_send(struct qp *qp, const struct fragment *fragment)
{
    struct receive_progress *rx = &qp->rx;
    struct tag_list *tags = qp->rq->tags;

    if (!fragment->offset) {
        struct tag_entry *entry = tags ? tag_find_match(tags, fragment) : NULL;

        if (entry)
            return tag_receive_first(qp, entry, fragment);
        if (!receive_take_slot(qp, fragment, &rx->slot))
            return VERDICT_NOT_READY;
        rx->target = qp->rq->stride_size ? INBOUND_STRIDES : INBOUND_RECEIVE;
        rx->app_op = tags ? tag_pass_to_software(tags, fragment) : 0;
    } else if (rx->target == INBOUND_TAG) {
        return tag_receive_more(qp, fragment);
    } else if (rx->target == INBOUND_STRIDES && !rq_take(qp->rq, &rx->slot)) {
        return VERDICT_NOT_READY;
    }
    return rx->target == INBOUND_STRIDES ? fill_stride(qp, fragment) : fill_buffer(qp, fragment);
}

void receive_abort(struct qp *qp)
{
    if (qp->rx.target == INBOUND_RECEIVE)
        receive_give_back(qp, &qp->rx.slot);
    else if (qp->rx.target == INBOUND_TAG)
        tag_cancel_message(qp, qp->rx.tag_index);
    qp->rx.target = INBOUND_NONE;
}

void receive_flush(struct qp *qp)
{
    struct rq_slot slot;

    while (rq_take(&qp->own_rq, &slot))
        receive_fail(qp, &slot, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}
