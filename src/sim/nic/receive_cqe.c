/* SPDX-License-Identifier: BSD-3-Clause */
/* What becomes of an arriving message, and the CQEs that say so. */
#include "sim/nic/receive_cqe.h"

#include <string.h>

#define CQE_APP_TAG_MATCHING 1
#define VENDOR_SYNDROME_PSN  0x99
#define STRIDE_INDEX_OFFSET  20

struct completion receive_completion(const struct qp *qp, const struct packet *packet)
{
    struct completion completion = {
        .cqe.srqn_uidx = htobe32(qp->rq->cq ? qp->rq->user_index : qp->user_index),
        .cqe.sop_drop_qpn = htobe32(qp->dct ? qp->dct->number : qp->number),
        .cqe.app = qp->rq->tags ? CQE_APP_TAG_MATCHING : 0,
        .cqe.op_own = MLX5_CQE_RESP_SEND << 4,
    };

    if (!packet)
        return completion;
    completion.solicited = packet->solicited;
    completion.cqe.slid = htobe16(packet->route.slid);
    completion.cqe.flags_rqpn = htobe32((uint32_t)packet->route.sl << 24 | packet->src_qpn);
    completion.cqe.imm_inval_pkey = htobe32(qp->attrs.pkey_index);
    if (packet->invalidates) {
        completion.cqe.imm_inval_pkey = packet->immediate;
        completion.cqe.op_own = MLX5_CQE_RESP_SEND_INV << 4;
    } else if (packet->has_immediate) {
        completion.cqe.imm_inval_pkey = packet->immediate;
        completion.cqe.op_own =
            (packet->kind == PACKET_WRITE ? MLX5_CQE_RESP_WR_IMM : MLX5_CQE_RESP_SEND_IMM) << 4;
    }
    return completion;
}

void receive_post(const struct qp *qp, const struct completion *completion)
{
    cq_post(qp_receive_cq(qp), completion);
}

void receive_name_slot(struct completion *completion, const struct rq_slot *slot)
{
    const __be16 stride = htobe16(slot->stride);

    completion->cqe.wqe_counter = htobe16(slot->wqe_counter);
    memcpy((uint8_t *)&completion->cqe + STRIDE_INDEX_OFFSET, &stride, sizeof(stride));
}

enum verdict receive_fail(const struct qp *qp, const struct rq_slot *slot, uint8_t syndrome)
{
    struct completion completion = receive_completion(qp, NULL);

    receive_name_slot(&completion, slot);
    completion.cqe.op_own = MLX5_CQE_RESP_ERR << 4;
    if (syndrome == MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR)
        ((uint8_t *)&completion.cqe)[offsetof(struct mlx5_err_cqe, vendor_err_synd)] =
            VENDOR_SYNDROME_PSN;
    cq_post_error(qp_receive_cq(qp), &completion, syndrome);
    return syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR ? VERDICT_TOO_LONG : VERDICT_BAD_BUFFER;
}

void receive_notification(struct qp *qp, const struct packet *packet, const struct rq_slot *slot)
{
    struct completion completion = receive_completion(qp, packet);

    receive_name_slot(&completion, slot);
    completion.cqe.byte_cnt = htobe32(packet->total);
    completion.cqe.app_op = qp->rq->tags ? TAG_CQE_NO_TAG : 0;
    receive_post(qp, &completion);
}

bool receive_take_slot(const struct qp *qp, const struct fragment *fragment, struct rq_slot *slot)
{
    if (!fragment->head_start->has_slot)
        return rq_take(qp->rq, slot);
    fragment->head_start->has_slot = false;
    *slot = fragment->head_start->slot;
    return true;
}

void receive_give_back(const struct qp *qp, const struct rq_slot *slot)
{
    /* A DC target lives on, so its driver must be able to tell this from a flush. */
    receive_fail(qp, slot,
                 qp->dct ? MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR : MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}
