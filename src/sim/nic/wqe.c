/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads send WQEs from a ring, checks them, and completes them. */
#include "sim/nic/wqe.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/hooks.h"
#include "sim/nic/tag.h"

#include <string.h>

#define INLINE_LENGTH_MASK 0x3ff
#define OPMOD_ATOMIC_32    0x08
#define OPMOD_ATOMIC_64    0x09
#define EXTENDED_AV_SIZE   (sizeof(struct mlx5_wqe_av) / SEGMENT_SIZE)

static const struct {
    enum wqe_kind kind;
    enum counter counter;
} opcodes[256] = {
    [MLX5_OPCODE_NOP] = {WQE_NOP, COUNTER_wqes_nop},
    [MLX5_OPCODE_SEND] = {WQE_SEND, COUNTER_wqes_send},
    [MLX5_OPCODE_SEND_IMM] = {WQE_SEND, COUNTER_wqes_send_imm},
    [MLX5_OPCODE_SEND_INVAL] = {WQE_SEND, COUNTER_wqes_send_invalidate},
    [MLX5_OPCODE_UMR] = {WQE_UMR, COUNTER_wqes_umr},
    [MLX5_OPCODE_RDMA_WRITE] = {WQE_WRITE, COUNTER_wqes_rdma_write},
    [MLX5_OPCODE_RDMA_WRITE_IMM] = {WQE_WRITE, COUNTER_wqes_rdma_write_imm},
    [MLX5_OPCODE_RDMA_READ] = {WQE_READ, COUNTER_wqes_rdma_read},
    [MLX5_OPCODE_ATOMIC_CS] = {WQE_ATOMIC, COUNTER_wqes_atomic_cs},
    [MLX5_OPCODE_ATOMIC_FA] = {WQE_ATOMIC, COUNTER_wqes_atomic_fa},
    [MLX5_OPCODE_ATOMIC_MASKED_CS] = {WQE_ATOMIC, COUNTER_wqes_atomic_masked_cs},
    [MLX5_OPCODE_ATOMIC_MASKED_FA] = {WQE_ATOMIC, COUNTER_wqes_atomic_masked_fa},
    [MLX5_OPCODE_TAG_MATCHING] = {WQE_TAG_LIST, COUNTER_wqes_tag_matching},
};

/* Claims the next segments for a header. NULL if the WQE ends before them. */
static const void *take_header(struct wqe *wqe, unsigned segments)
{
    if (wqe->first_data + segments > wqe->num_segments)
        return NULL;
    wqe->first_data += segments;
    return &wqe->segments[wqe->first_data - segments];
}

static uint64_t read_operand(const uint8_t *operands, size_t position, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | operands[position * size + i];
    return value;
}

/* Returns the size of the operand, or 0 if the segment is malformed. */
static unsigned parse_atomic(struct wqe *wqe)
{
    struct atomic_request *atomic = &wqe->atomic;
    uint8_t opmod = be32toh(wqe->control.opmod_idx_opcode) >> 24;
    const uint8_t *operands;
    unsigned size = 8;

    *atomic = (struct atomic_request){
        .is_add =
            wqe->opcode == MLX5_OPCODE_ATOMIC_FA || wqe->opcode == MLX5_OPCODE_ATOMIC_MASKED_FA,
        .is_masked = wqe->opcode >= MLX5_OPCODE_ATOMIC_MASKED_CS,
    };
    if (atomic->is_masked) {
        if (!has_feature(FEATURE_MASKED_ATOMICS) ||
            (opmod != OPMOD_ATOMIC_32 && opmod != OPMOD_ATOMIC_64))
            return 0;
        size = opmod == OPMOD_ATOMIC_32 ? 4 : 8;
    }
    operands = take_header(wqe, atomic->is_masked && !atomic->is_add && size == 8 ? 2 : 1);
    if (!operands)
        return 0;

    atomic->operand = read_operand(operands, 0, size);
    if (atomic->is_add) {
        atomic->mask = atomic->is_masked ? read_operand(operands, 1, size) : 0;
    } else {
        atomic->compare = read_operand(operands, 1, size);
        atomic->mask = atomic->is_masked ? read_operand(operands, 2, size) : UINT64_MAX;
        atomic->compare_mask = atomic->is_masked ? read_operand(operands, 3, size) : UINT64_MAX;
    }
    return size;
}

static bool is_inline(const struct mlx5_wqe_data_seg *segment)
{
    return be32toh(segment->byte_count) & MLX5_INLINE_SEG;
}

static uint32_t data_length(const struct mlx5_wqe_data_seg *segment)
{
    return is_inline(segment) ? be32toh(segment->byte_count) & INLINE_LENGTH_MASK
                              : segment_range(segment).length;
}

static unsigned data_segments(const struct mlx5_wqe_data_seg *segment)
{
    return is_inline(segment) ? howmany(sizeof(__be32) + data_length(segment), SEGMENT_SIZE) : 1;
}

static uint8_t measure_data(const struct qp *qp, struct wqe *wqe)
{
    uint64_t limit = qp->ops->is_datagram ? sim_options.mtu : 1ULL << qp->attrs.log_max_message;
    unsigned at = wqe->first_data;
    uint64_t length = 0;

    for (; at < wqe->num_segments; at += data_segments(&wqe->segments[at])) {
        if (wqe_fetches(wqe) && is_inline(&wqe->segments[at]))
            return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
        length += data_length(&wqe->segments[at]);
    }
    if (at != wqe->num_segments)
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    if (length > limit)
        return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
    wqe->length = length;
    return 0;
}

static uint8_t parse(const struct qp *qp, struct wqe *wqe)
{
    const struct mlx5_wqe_raddr_seg *remote;
    const struct mlx5_wqe_av *address;
    unsigned operand_size;
    uint8_t syndrome;

    if (wqe->kind == WQE_NOP)
        return 0;
    if (wqe->kind == WQE_MALFORMED ||
        (qp->ops->is_datagram && (wqe->kind != WQE_SEND || wqe->opcode == MLX5_OPCODE_SEND_INVAL)))
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    if (wqe->kind == WQE_TAG_LIST)
        return take_header(wqe, sizeof(struct mlx5_wqe_tm_seg) / SEGMENT_SIZE) && qp->rq->tags
                   ? 0
                   : MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;

    if (wqe->kind == WQE_UMR)
        return take_header(wqe, UMR_SEGMENTS - 1) && has_feature(FEATURE_WINDOWS)
                   ? 0
                   : MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    if (qp->ops->type == QP_XRC_INITIATOR) {
        const __be32 *srq = take_header(wqe, 1);

        if (!srq)
            return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
        wqe->remote_srq = be32toh(*srq) & QPN_MASK;
    }
    if (qp->ops->has_av) {
        address = take_header(wqe, 1);
        if (!address || ((be32toh(address->dqp_dct) & MLX5_EXTENDED_UD_AV) &&
                         !take_header(wqe, EXTENDED_AV_SIZE - 1)))
            return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    if (wqe->kind == WQE_SEND)
        return measure_data(qp, wqe);

    remote = take_header(wqe, 1);
    if (!remote)
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    wqe->remote_address = be64toh(remote->raddr);
    wqe->remote_key = be32toh(remote->rkey);
    if (wqe->kind != WQE_ATOMIC)
        return measure_data(qp, wqe);

    operand_size = parse_atomic(wqe);
    syndrome = operand_size ? measure_data(qp, wqe) : MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    if (!syndrome && wqe->length < operand_size)
        return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
    wqe->length = operand_size;
    return syndrome;
}

void wqe_fetch(const struct qp *qp, uint16_t index, struct wqe *wqe)
{
    const unsigned per_bb = WQEBB_SIZE / SEGMENT_SIZE;
    uint16_t posted_bbs = qp->tx.posted - index;
    uint32_t first_word;
    uint32_t second_word;

    memset(wqe, 0, offsetof(struct wqe, segments));
    dma_read_ring(wqe->segments, send_bb(qp, index), WQEBB_SIZE);
    first_word = be32toh(wqe->control.opmod_idx_opcode);
    second_word = be32toh(wqe->control.qpn_ds);

    wqe->index = index;
    wqe->opcode = first_word & 0xff;
    wqe->kind = opcodes[wqe->opcode].kind;
    wqe->has_immediate =
        wqe->opcode == MLX5_OPCODE_SEND_IMM || wqe->opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
    wqe->first_data = 1;
    wqe->num_segments = second_word & MAX_SEGMENTS;
    wqe->bbs = MAX(1, MIN(howmany(wqe->num_segments, per_bb), posted_bbs));
    for (size_t bb = 1; bb < wqe->bbs; bb++)
        dma_read_ring(&wqe->segments[bb * per_bb], send_bb(qp, index + bb), WQEBB_SIZE);

    if (!wqe->num_segments || wqe->num_segments > wqe->bbs * per_bb ||
        (uint16_t)(first_word >> 8) != index || second_word >> 8 != qp->number)
        wqe->syndrome = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    else
        wqe->syndrome = parse(qp, wqe);
    if (wqe->syndrome)
        wqe->kind = WQE_MALFORMED;
}

bool wqe_begin(struct qp *qp, const struct wqe *wqe)
{
    if (wqe->index != qp->tx.started)
        return true;
    if (nic_due_trigger()) {
        qp_make_ready(qp);
        return false;
    }
    qp->tx.started += wqe->bbs;
    if (qp->sq.is_internal)
        return true;

    STRICT_HOOK(wqe_started, qp, wqe);
    nic.wqes_started++;
    count(COUNTER_wqes);
    if (qp->ops->type == QP_DCI)
        count(COUNTER_wqes_dc);
    if (qp->ops->type == QP_XRC_INITIATOR)
        count(COUNTER_wqes_xrc);
    if (qp->tx.follows_umr && !(wqe->control.fm_ce_se >> FENCE_SHIFT))
        STRICT_HOOK(violation, "no fence behind a UMR: QP 0x%x, WQE %u", qp->number, wqe->index);
    qp->tx.follows_umr = wqe->kind == WQE_UMR;
    if (wqe->kind != WQE_MALFORMED)
        count(opcodes[wqe->opcode].counter);
    if (wqe_is_fenced(wqe))
        count(COUNTER_wqes_fenced);
    return true;
}

bool wqe_gather(const struct qp *qp, const struct wqe *wqe, uint32_t offset, uint8_t *data,
                uint32_t length)
{
    const struct claim claim = qp_claim(qp, ACCESS_LOCAL_READ);

    for (unsigned at = wqe->first_data; length; at += data_segments(&wqe->segments[at])) {
        const struct mlx5_wqe_data_seg *segment = &wqe->segments[at];
        struct mkey_piece range = segment_range(segment);

        if (offset >= data_length(segment)) {
            offset -= data_length(segment);
            continue;
        }
        range.address += offset;
        range.length = MIN(data_length(segment) - offset, length);
        if (!is_inline(segment)) {
            if (data ? !mkey_read(claim, range, data) : !mkey_map(claim, range, NULL))
                return false;
        } else if (data) {
            memcpy(data,
                   (const uint8_t *)wqe->segments + (size_t)at * SEGMENT_SIZE + sizeof(__be32) +
                       offset,
                   range.length);
        }
        data = data ? data + range.length : NULL;
        length -= range.length;
        offset = 0;
    }
    return true;
}

static struct completion completion_of(const struct qp *qp, const struct wqe *wqe, uint8_t opcode)
{
    return (struct completion){
        .cqe.srqn_uidx = htobe32(qp->user_index),
        .cqe.sop_drop_qpn = htobe32((uint32_t)wqe->opcode << 24 | qp->number),
        .cqe.wqe_counter = htobe16(wqe->index),
        .cqe.op_own = opcode << 4,
    };
}

void wqe_complete(struct qp *qp, const struct wqe *wqe, const void *response)
{
    STRICT_HOOK(wqe_finished, qp, wqe);
    qp->tx.oldest += wqe->bbs;

    if (qp->sq.is_internal) {
        tag_finish_rendezvous(qp, wqe, true);
    } else if (wqe->control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) {
        struct completion completion = completion_of(qp, wqe, MLX5_CQE_REQ);

        completion.cqe.byte_cnt = htobe32(wqe->length);
        completion.lender = qp->sq.loans ? qp : NULL;
        completion.loans_end = qp->tx.oldest;
        if (response)
            completion_inline(&completion, response, wqe->length, qp->inline_response);
        cq_post(qp->send_cq, &completion);
    }
}

void wqe_complete_in_error(struct qp *qp, const struct wqe *wqe, uint8_t syndrome)
{
    struct completion completion = completion_of(qp, wqe, MLX5_CQE_REQ_ERR);

    qp->tx.oldest += wqe->bbs;
    qp->tx.next = qp->tx.started = qp->tx.oldest;
    STRICT_HOOK(qp_interrupted, qp);
    if (qp->sq.is_internal)
        tag_finish_rendezvous(qp, wqe, false);
    else
        cq_post_error(qp->send_cq, &completion, syndrome);
}

void wqe_flush_all(struct qp *qp)
{
    struct wqe wqe;

    while (qp->tx.oldest != qp->tx.posted) {
        wqe_fetch(qp, qp->tx.oldest, &wqe);
        wqe_complete_in_error(qp, &wqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
    }
}
