/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for queue pairs and address handles. */
#include "sim/base/options.h"
#include "sim/nic/engine.h"
#include "sim/nic/tag.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/identity.h"
#include "sim/uverbs/resources.h"
#include "sim/uverbs/verbs_ring.h"

#include <string.h>

#define REGISTERS_PER_UAR 4 /* as libmlx5 numbers them; the last two have no BlueFlame */

#define KNOWN_DRIVER_FLAGS                                                                         \
    (MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_BFREG_INDEX |        \
     MLX5_QP_FLAG_UAR_PAGE_INDEX)

static uint32_t choose_uar(const struct command *command)
{
    const struct mlx5_ib_create_qp *driver = command->driver_request;
    struct mlx5_ib_create_qp_resp *response = command->driver_response;
    struct context *context = command->context;
    uint32_t index;

    if (driver->flags & MLX5_QP_FLAG_UAR_PAGE_INDEX)
        return driver->bfreg_index;
    if (driver->flags & MLX5_QP_FLAG_BFREG_INDEX)
        return resource_legacy_uar(context, true, driver->bfreg_index);
    if (!context->num_static_registers)
        return 0;

    /* Register 0 is left out, for libmlx5 uses it without BlueFlame. */
    index = 1 + context->next_static_register++ % (context->num_static_registers - 1);
    response->bfreg_index =
        index / BLUEFLAME_PER_UAR * REGISTERS_PER_UAR + index % BLUEFLAME_PER_UAR;
    return resource_legacy_uar(context, false, index);
}

/* The buffer holds the receive ring, then the send ring. */
static int take_rings(struct object *object, const struct mlx5_ib_create_qp *driver)
{
    struct qp *qp = object->qp;
    size_t receive_size;
    size_t size;
    int error = check_record(driver->db_addr);

    if (error)
        return error;
    if (!powerof2(driver->sq_wqe_count) || driver->sq_wqe_count > 1U << LOG_MAX_SEND_BLOCKS ||
        !powerof2(driver->rq_wqe_count) || driver->rq_wqe_count > 1U << LOG_MAX_RECEIVES ||
        (driver->rq_wqe_count && (driver->rq_wqe_shift < log2_ceil(SEGMENT_SIZE) ||
                                  driver->rq_wqe_shift > log2_ceil(MAX_RECEIVE_WQE))))
        return EINVAL;

    receive_size = driver->rq_wqe_count ? (size_t)driver->rq_wqe_count << driver->rq_wqe_shift : 0;
    size = receive_size + (size_t)driver->sq_wqe_count * RING_BLOCK;
    qp->own_rq = (struct rq){
        .entries = receive_size ? to_pointer(driver->buf_addr) : NULL,
        .record = (const __be32 *)to_pointer(driver->db_addr) + MLX5_RCV_DBR,
        .log_size = log2_ceil(driver->rq_wqe_count),
        .log_entry_size = receive_size ? driver->rq_wqe_shift : 0,
    };
    qp->sq = (struct send_queue){
        .blocks = driver->sq_wqe_count ? to_pointer(driver->buf_addr + receive_size) : NULL,
        .record = (const __be32 *)to_pointer(driver->db_addr) + MLX5_SND_DBR,
        .log_size = log2_ceil(driver->sq_wqe_count),
    };
    return size ? pin_ring(object, driver->buf_addr, size) : 0;
}

static int create_qp_from(const struct command *command,
                          const struct ib_uverbs_ex_create_qp *request)
{
    const struct mlx5_ib_create_qp *driver = command->driver_request;
    const struct object *uar, *send_cq, *receive_cq, *srq;
    struct object *object;
    struct qp *qp;
    int error;

    if ((request->qp_type != IBV_QPT_RC && request->qp_type != IBV_QPT_UD) || request->comp_mask ||
        (request->create_flags & ~IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK) ||
        (driver->flags & ~KNOWN_DRIVER_FLAGS))
        return EOPNOTSUPP;
    object = object_new(command->context, OBJECT_QP, sizeof(struct qp));
    if (!object)
        return ENOMEM;
    uar = object_use(object, OBJECT_UAR, choose_uar(command));
    send_cq = object_use(object, OBJECT_CQ, request->send_cq_handle);
    receive_cq = object_use(object, OBJECT_CQ, request->recv_cq_handle);
    srq = request->is_srq ? object_use(object, OBJECT_SRQ, request->srq_handle) : NULL;
    if (!uar || !send_cq || !receive_cq || (request->is_srq && !srq) ||
        !object_use(object, OBJECT_PD, request->pd_handle))
        return EINVAL;
    error = take_rings(object, driver);
    if (error)
        return error;

    qp = object->qp;
    qp->uar = uar->uar;
    qp->send_cq = send_cq->cq;
    qp->receive_cq = receive_cq->cq;
    qp->rq = srq ? srq->rq : NULL;
    qp->pd = request->pd_handle;
    qp->user_index = driver->uidx & QPN_MASK;
    qp->is_datagram = request->qp_type == IBV_QPT_UD;
    qp->offloads_rendezvous = srq && srq->rq->tags && !qp->sq.blocks;
    qp->attrs.log_max_message = LOG_MAX_MESSAGE;
    if ((driver->flags & MLX5_QP_FLAG_SCATTER_CQE) && !qp->is_datagram) {
        qp->inline_receive = qp->receive_cq->ring.entry_size / 2;
        if (request->sq_sig_all || (driver->flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE))
            qp->inline_response = qp->send_cq->ring.entry_size / 2;
    }
    object->user_handle = request->user_handle;
    error = resource_start_qp(object);

    *(struct ib_uverbs_create_qp_resp *)command->response = (struct ib_uverbs_create_qp_resp){
        .qp_handle = object->handle,
        .qpn = qp->number,
        .max_send_wr = request->max_send_wr,
        .max_recv_wr = request->max_recv_wr,
        .max_send_sge = request->max_send_sge,
        .max_recv_sge = request->max_recv_sge,
        .max_inline_data = request->max_inline_data,
    };
    return error;
}

static int create_qp(const struct command *command)
{
    const struct ib_uverbs_create_qp *plain = command->request;
    struct ib_uverbs_ex_create_qp request = {0};

    /* The extended form starts with the same fields. */
    memcpy(&request, &plain->user_handle, offsetof(struct ib_uverbs_ex_create_qp, comp_mask));
    return create_qp_from(command, &request);
}

static int create_qp_extended(const struct command *command)
{
    struct ib_uverbs_ex_create_qp_resp *response = command->response;

    response->response_length = sizeof(*response);
    return create_qp_from(command, command->request);
}

/* The attributes that InfiniBand requires and allows in a change of state. */
static bool mask_fits(const struct qp *qp, enum ibv_qp_state to, uint32_t mask)
{
    const uint32_t init =
        IBV_QP_PKEY_INDEX | IBV_QP_PORT | (qp->is_datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    const uint32_t connection = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    const uint32_t retries =
        IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    uint32_t required = 0;
    uint32_t optional = 0;

    if (to == IBV_QPS_INIT) {
        required = qp->state == IBV_QPS_RESET ? init : 0;
        optional = init;
    } else if (to == IBV_QPS_RTR) {
        required = qp->is_datagram ? 0 : connection;
        optional = init & ~IBV_QP_PORT;
    } else if (to == IBV_QPS_RTS) {
        if (qp->state == IBV_QPS_RTR)
            required = IBV_QP_SQ_PSN | (qp->is_datagram ? 0 : retries);
        optional =
            IBV_QP_CUR_STATE |
            (qp->is_datagram ? IBV_QP_QKEY
                             : IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_PATH_MIG_STATE);
    }
    return (mask & required) == required && !(mask & ~(required | optional | IBV_QP_STATE));
}

static struct path path_from(const struct ib_uverbs_qp_dest *dest)
{
    struct path path = {
        .flow_label = dest->flow_label,
        .dlid = dest->dlid,
        .sgid_index = dest->sgid_index,
        .sl = dest->sl & 0xf,
        .traffic_class = dest->traffic_class,
        .hop_limit = dest->hop_limit,
        .is_global = dest->is_global,
    };

    memcpy(&path.dgid, dest->dgid, sizeof(path.dgid));
    return path;
}

/* The driver allocates one for each port, and shows it under hw_counters. Set 0 is no port's. */
static uint8_t port_counter_set(struct port port)
{
    return 0x10 * (port.device + 1) + port.number;
}

static uint8_t read_depth(uint8_t wanted)
{
    return wanted > MAX_READS ? wanted : 1U << log2_ceil(wanted);
}

static void apply_mask(struct qp_attrs *attrs, const struct ib_uverbs_modify_qp *request)
{
    uint32_t mask = request->attr_mask;

    if (mask & IBV_QP_PORT)
        attrs->port.number = request->port_num;
    if (mask & IBV_QP_PKEY_INDEX)
        attrs->pkey_index = request->pkey_index;
    if (mask & IBV_QP_QKEY)
        attrs->qkey = request->qkey;
    if (mask & IBV_QP_ACCESS_FLAGS) {
        attrs->access = request->qp_access_flags & ACCESS_REMOTE;
        attrs->atomic_mode = ATOMIC_MODE_UP_TO_8_BYTES;
    }
    if (mask & IBV_QP_MIN_RNR_TIMER)
        attrs->min_rnr_timer = request->min_rnr_timer;
    if (mask & IBV_QP_SQ_PSN)
        attrs->send_psn = request->sq_psn;

    /* The rest come in two sets, each whole or not at all. */
    if (mask & IBV_QP_AV) {
        attrs->path = path_from(&request->dest);
        attrs->port.number = request->dest.port_num;
        attrs->mtu = mtu_bytes(request->path_mtu);
        attrs->dest_qpn = request->dest_qp_num & QPN_MASK;
        attrs->receive_psn = request->rq_psn;
        attrs->max_reads_in = read_depth(request->max_dest_rd_atomic);
        if (!request->max_dest_rd_atomic)
            attrs->access &= IBV_ACCESS_REMOTE_WRITE;
    }
    if (mask & IBV_QP_TIMEOUT) {
        attrs->timeout = request->timeout;
        attrs->retry_count = request->retry_cnt;
        attrs->rnr_retry = request->rnr_retry;
        attrs->max_reads_out = read_depth(request->max_rd_atomic);
        attrs->log_ack_frequency = 8;
    }
}

static int modify_qp(const struct command *command)
{
    const struct ib_uverbs_modify_qp *request = command->request;
    const struct object *object = object_find(command->context, OBJECT_QP, request->qp_handle);
    enum ibv_qp_state state;
    struct qp_attrs attrs;
    int error;

    if (!object || object->is_devx)
        return EINVAL;
    engine_catch_up();
    state = request->attr_mask & IBV_QP_STATE ? request->qp_state : object->qp->state;
    if (state == IBV_QPS_SQD || (request->attr_mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT)))
        return EOPNOTSUPP;
    if (!mask_fits(object->qp, state, request->attr_mask))
        return EINVAL;
    error = state == IBV_QPS_RESET || state == IBV_QPS_ERR ? 0 : command_admit(command->context);
    if (error)
        return error;
    attrs = object->qp->attrs;
    apply_mask(&attrs, request);
    if (object->qp->state == IBV_QPS_RESET && state == IBV_QPS_INIT)
        attrs.counter_set = port_counter_set(attrs.port);
    return qp_modify(object->qp, state, &attrs);
}

static int modify_qp_extended(const struct command *command)
{
    struct ib_uverbs_ex_modify_qp_resp *response = command->response;

    response->response_length = sizeof(*response);
    return modify_qp(command);
}

static int query_qp(const struct command *command)
{
    const struct ib_uverbs_query_qp *request = command->request;
    struct ib_uverbs_query_qp_resp *response = command->response;
    const struct object *object = object_find(command->context, OBJECT_QP, request->qp_handle);
    const struct qp_attrs *attrs;
    const struct qp *qp;

    if (!object)
        return EINVAL;
    qp = object->qp;
    attrs = &qp->attrs;
    *response = (struct ib_uverbs_query_qp_resp){
        .dest.flow_label = attrs->path.flow_label,
        .dest.dlid = attrs->path.dlid,
        .dest.sgid_index = attrs->path.sgid_index,
        .dest.hop_limit = attrs->path.hop_limit,
        .dest.traffic_class = attrs->path.traffic_class,
        .dest.sl = attrs->path.sl,
        .dest.is_global = attrs->path.is_global,
        .dest.port_num = attrs->port.number,
        .max_recv_wr = qp->own_rq.entries ? 1U << qp->own_rq.log_size : 0,
        .max_recv_sge = (1U << qp->own_rq.log_entry_size) / SEGMENT_SIZE,
        .qkey = attrs->qkey,
        .rq_psn = qp->rx.expected_psn,
        .sq_psn = qp->tx.sent_psn,
        .dest_qp_num = attrs->dest_qpn,
        .qp_access_flags = attrs->access,
        .pkey_index = attrs->pkey_index,
        .qp_state = qp->state,
        .cur_qp_state = qp->state,
        .path_mtu = mtu_code(qp->is_datagram ? sim_options.mtu : attrs->mtu),
        .max_rd_atomic = attrs->max_reads_out,
        .max_dest_rd_atomic = attrs->max_reads_in,
        .min_rnr_timer = attrs->min_rnr_timer,
        .port_num = attrs->port.number,
        .timeout = attrs->timeout,
        .retry_cnt = attrs->retry_count,
        .rnr_retry = attrs->rnr_retry,
    };
    memcpy(response->dest.dgid, &attrs->path.dgid, sizeof(response->dest.dgid));
    return 0;
}

static int destroy_qp(const struct command *command)
{
    const struct ib_uverbs_destroy_qp *request = command->request;
    struct event_counts counts = {0};
    int error = command_destroy(command->context, OBJECT_QP, request->qp_handle, &counts);

    ((struct ib_uverbs_destroy_qp_resp *)command->response)->events_reported = counts.async;
    return error;
}

/* libmlx5 asks only on RoCE, for the MAC address. Packets here are routed by GID. */
static int create_ah(const struct command *command)
{
    const struct ib_uverbs_create_ah *request = command->request;
    struct mlx5_ib_create_ah_resp *driver = command->driver_response;
    const struct port port = {command->context->device, request->attr.port_num};
    const struct path path = {.is_global = request->attr.is_global,
                              .sgid_index = request->attr.grh.sgid_index};
    struct object *object = object_new(command->context, OBJECT_AH, 0);

    if (!object)
        return ENOMEM;
    if (!object_use(object, OBJECT_PD, request->pd_handle) ||
        !port_exists(port.device, port.number) || !port_path_is_valid(port, &path))
        return EINVAL;
    ((struct ib_uverbs_create_ah_resp *)command->response)->ah_handle = object->handle;
    driver->response_length = offsetof(struct mlx5_ib_create_ah_resp, reserved);
    driver->dmac[0] = 0x02; /* locally administered */
    memcpy(&driver->dmac[2], &request->attr.grh.dgid[12], 4);
    return 0;
}

static int destroy_ah(const struct command *command)
{
    const struct ib_uverbs_destroy_ah *request = command->request;

    return command_destroy(command->context, OBJECT_AH, request->ah_handle, NULL);
}

const struct command_spec qp_commands[] = {
    {IB_USER_VERBS_CMD_CREATE_QP, create_qp, sizeof(struct ib_uverbs_create_qp),
     sizeof(struct ib_uverbs_create_qp_resp), false},
    {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_QP, create_qp_extended,
     offsetof(struct ib_uverbs_ex_create_qp, create_flags),
     sizeof(struct ib_uverbs_ex_create_qp_resp), false},
    {IB_USER_VERBS_CMD_MODIFY_QP, modify_qp, sizeof(struct ib_uverbs_modify_qp), 0, true},
    {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_MODIFY_QP, modify_qp_extended,
     sizeof(struct ib_uverbs_modify_qp), 0, true},
    {IB_USER_VERBS_CMD_QUERY_QP, query_qp, sizeof(struct ib_uverbs_query_qp),
     sizeof(struct ib_uverbs_query_qp_resp), false},
    {IB_USER_VERBS_CMD_DESTROY_QP, destroy_qp, sizeof(struct ib_uverbs_destroy_qp),
     sizeof(struct ib_uverbs_destroy_qp_resp), true},
    {IB_USER_VERBS_CMD_CREATE_AH, create_ah, sizeof(struct ib_uverbs_create_ah),
     sizeof(struct ib_uverbs_create_ah_resp), false},
    {IB_USER_VERBS_CMD_DESTROY_AH, destroy_ah, sizeof(struct ib_uverbs_destroy_ah), 0, true},
    {0},
};
