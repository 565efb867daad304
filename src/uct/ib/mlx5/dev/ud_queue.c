/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds each send straight into the QP's ring, and leaves receiving to libmlx5. */
#include "uct/ib/mlx5/dev/ud_queue.h"

#include "uct/ib/mlx5/dev/verbs.h"

#include <errno.h>
#include <stdlib.h>

enum {
    QKEY = 0x1c0de7c5,
    SENDS = 128,
    RECEIVES = 256,
    /*
     * A datagram that does not fit would break the QP, so an entry takes the longest that there is.
     * All share the buffer for what lies beyond a message of ours.
     */
    BUFFER_SIZE = 192,
    OVERFLOW_SIZE = 4096,
    REGION_SIZE = RECEIVES * BUFFER_SIZE + OVERFLOW_SIZE
};

static const rcx_wqe_format_t format = {.prefix = sizeof(struct mlx5_wqe_av) / RCX_SEGMENT_BYTES,
                                        .max_bbs = 3};

static ucs_status_t fail(rcx_fault_t *fault, const char *call, const rcx_adapter_t *adapter,
                         rcx_supply_t supply)
{
    return rcx_fail_call(fault, call, errno, rcx_caps_demand(adapter->caps, supply, REGION_SIZE));
}

static uint8_t *buffer_at(const rcx_ud_queue_t *queue, uint64_t index)
{
    return queue->buffers + index * BUFFER_SIZE;
}

static int post_receive(const rcx_ud_queue_t *queue, uint64_t index)
{
    struct ibv_sge parts[] = {
        {(uintptr_t)buffer_at(queue, index), BUFFER_SIZE, queue->region->lkey},
        {(uintptr_t)buffer_at(queue, RECEIVES), OVERFLOW_SIZE, queue->region->lkey}};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = parts, .num_sge = RCX_COUNT_OF(parts)};
    struct ibv_recv_wr *refused;

    return ibv_post_recv(queue->qp, &request, &refused);
}

static ucs_status_t create_objects(rcx_ud_queue_t *queue, const rcx_adapter_t *adapter,
                                   rcx_fault_t *fault)
{
    struct ibv_pd *pd = adapter->md->pd;

    queue->channel = ibv_create_comp_channel(pd->context);
    if (queue->channel == NULL)
        return fail(fault, "ibv_create_comp_channel", adapter, RCX_SUPPLY_NONE);
    queue->send_cq = ibv_create_cq(pd->context, SENDS * RCX_BLUEFLAME_BBS - 1, NULL, NULL, 0);
    if (queue->send_cq != NULL)
        queue->receive_cq = ibv_create_cq(pd->context, RECEIVES, NULL, queue->channel, 0);
    if (queue->receive_cq == NULL)
        return fail(fault, "ibv_create_cq for the handshake", adapter, RCX_SUPPLY_CQS);
    queue->buffers = calloc(1, REGION_SIZE);
    if (queue->buffers == NULL)
        return rcx_fail_allocation(fault, "the handshake's buffers", REGION_SIZE);
    queue->region = ibv_reg_mr(pd, queue->buffers, REGION_SIZE, IBV_ACCESS_LOCAL_WRITE);
    if (queue->region == NULL)
        return fail(fault, "ibv_reg_mr for the handshake", adapter, RCX_SUPPLY_KEYS);

    struct ibv_qp_init_attr attr = {
        .send_cq = queue->send_cq,
        .recv_cq = queue->receive_cq,
        .cap = {.max_send_wr = SENDS,
                .max_recv_wr = RECEIVES,
                .max_recv_sge = 2,
                .max_inline_data = RCX_UD_MAX_MESSAGE},
        .qp_type = IBV_QPT_UD,
    };
    queue->qp = ibv_create_qp(pd, &attr);
    return queue->qp != NULL
               ? UCS_OK
               : fail(fault, "ibv_create_qp for the handshake", adapter, RCX_SUPPLY_QPS);
}

static ucs_status_t take_rings(rcx_ud_queue_t *queue, rcx_fault_t *fault)
{
    struct mlx5dv_qp qp = {0};
    struct mlx5dv_cq cq = {0};
    ucs_status_t status = rcx_verbs_look_inside(
        &(struct mlx5dv_obj){.qp = {queue->qp, &qp}, .cq = {queue->send_cq, &cq}},
        MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ, fault);

    if (status != UCS_OK)
        return status;
    queue->doorbell.half = qp.bf.reg;
    rcx_txwq_init(
        &queue->txwq,
        &(rcx_txwq_memory_t){qp.sq.buf, qp.sq.wqe_cnt, &qp.dbrec[MLX5_SND_DBR], queue->qp->qp_num},
        &queue->doorbell);
    rcx_cq_init(
        &queue->completions,
        &(rcx_cq_memory_t){cq.buf, cq.cqe_cnt, cq.cqe_size, cq.dbrec, cq.cq_uar, cq.cqn, false},
        NULL, SENDS);
    return UCS_OK;
}

static int start(const rcx_ud_queue_t *queue, const rcx_port_t *port)
{
    static const struct {
        enum ibv_qp_state state;
        int mask;
    } steps[] = {{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
                 {IBV_QPS_RTR, 0},
                 {IBV_QPS_RTS, IBV_QP_SQ_PSN}};
    struct ibv_qp_attr attr = {
        .qkey = QKEY, .pkey_index = port->pkey_index, .port_num = port->number};
    int error = 0;

    for (size_t i = 0; i < RCX_COUNT_OF(steps) && error == 0; i++) {
        attr.qp_state = steps[i].state;
        error = ibv_modify_qp(queue->qp, &attr, IBV_QP_STATE | steps[i].mask);
    }
    for (size_t i = 0; i < RECEIVES && error == 0; i++)
        error = post_receive(queue, i);
    return error != 0 ? error : ibv_req_notify_cq(queue->receive_cq, 0);
}

ucs_status_t rcx_ud_open(rcx_ud_queue_t *queue, const rcx_adapter_t *adapter, rcx_fault_t *fault)
{
    ucs_status_t status = create_objects(queue, adapter, fault);

    if (status == UCS_OK)
        status = take_rings(queue, fault);
    if (status != UCS_OK)
        return status;

    int error = start(queue, adapter->port);
    return error == 0
               ? rcx_make_nonblocking(queue->channel->fd, fault)
               : rcx_fail_call(fault, "starting the handshake's QP", error, (rcx_demand_t){0});
}

void rcx_ud_close(rcx_ud_queue_t *queue)
{
    if (queue->qp != NULL)
        ibv_destroy_qp(queue->qp);
    if (queue->region != NULL)
        ibv_dereg_mr(queue->region);
    if (queue->receive_cq != NULL)
        ibv_destroy_cq(queue->receive_cq);
    if (queue->send_cq != NULL)
        ibv_destroy_cq(queue->send_cq);
    if (queue->channel != NULL)
        ibv_destroy_comp_channel(queue->channel);
    free(queue->buffers);
    *queue = (rcx_ud_queue_t){0};
}

static bool has_room(rcx_ud_queue_t *queue)
{
    rcx_cq_t *cq = &queue->completions;

    while (rcx_cq_is_ready(cq)) {
        rcx_cqe_t *cqe = rcx_cq_begin(cq);

        rcx_cq_accept(cq, cqe);
        rcx_txwq_complete(&queue->txwq, rcx_cqe_counter(cqe));
        rcx_cq_end(cq, rcx_cq_after(cq, cqe));
    }
    return queue->txwq.head + format.max_bbs - rcx_txwq_tail(&queue->txwq) <= queue->txwq.count;
}

void rcx_ud_send(rcx_ud_queue_t *queue, const struct mlx5_wqe_av *route, uint32_t qpn,
                 const void *message, size_t length)
{
    size_t segments = rcx_inline_wqe_segments(format, 0, length);
    size_t bbs = rcx_bbs_for(segments);
    rcx_txwq_t *txwq = &queue->txwq;
    rcx_wqe_t aside;

    if (!has_room(queue))
        return;

    rcx_wqe_t *wqe = rcx_txwq_slot_or(txwq, bbs, &aside);
    struct mlx5_wqe_av *vector = (struct mlx5_wqe_av *)wqe->body;
    *vector = *route;
    vector->key.qkey.qkey = htobe32(QKEY);
    vector->dqp_dct = htobe32(qpn | MLX5_EXTENDED_UD_AV);
    memcpy(rcx_segment_set_inline(&wqe->body[format.prefix], length), message, length);
    rcx_wqe_set_ctrl(wqe, txwq->qpn_word, txwq->head, segments,
                     (rcx_ctrl_t){.opcode = MLX5_OPCODE_SEND, .flags = RCX_WQE_SIGNALLED});
    if (wqe == &aside)
        rcx_txwq_place(txwq, wqe, bbs);
    txwq->head += bbs;
    rcx_txwq_publish(txwq, txwq->head);
    /* Other QPs of the process have this register too. */
    rcx_doorbell_ring_plain(txwq->doorbell, RCX_MMIO_DB_LOCK, wqe);
}

void rcx_ud_receive(rcx_ud_queue_t *queue, rcx_ud_receiver_t *receiver)
{
    const size_t header = sizeof(struct ibv_grh);
    struct ibv_cq *cq;
    struct ibv_wc arrival;
    void *unused;

    while (ibv_get_cq_event(queue->channel, &cq, &unused) == 0)
        ibv_ack_cq_events(cq, 1);
    ibv_req_notify_cq(queue->receive_cq, 0);
    while (ibv_poll_cq(queue->receive_cq, 1, &arrival) == 1) {
        if (arrival.status != IBV_WC_SUCCESS)
            continue;
        if (arrival.byte_len >= header && arrival.byte_len <= BUFFER_SIZE)
            receiver(queue, buffer_at(queue, arrival.wr_id) + header, arrival.byte_len - header,
                     arrival.src_qp);
        post_receive(queue, arrival.wr_id);
    }
}
