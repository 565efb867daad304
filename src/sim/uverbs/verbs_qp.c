/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands that make and destroy queue pairs. */
#include "sim/base/util.h"
#include "sim/nic/dci.h"
#include "sim/nic/dct.h"
#include "sim/nic/identity.h"
#include "sim/nic/rc.h"
#include "sim/nic/ud.h"
#include "sim/nic/xrc.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>
#include <string.h>

#define REGISTERS_PER_UAR 4 /* as libmlx5 numbers them; the last two have no BlueFlame */

#define DC_FLAGS (MLX5_QP_FLAG_TYPE_DCT | MLX5_QP_FLAG_TYPE_DCI)
#define KNOWN_DRIVER_FLAGS                                                                         \
    (MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_BFREG_INDEX |        \
     MLX5_QP_FLAG_UAR_PAGE_INDEX | DC_FLAGS)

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
    int error = resource_pin_dbrec(object, driver->db_addr);

    if (error)
        return error;
    if (!powerof2(driver->sq_wqe_count) || driver->sq_wqe_count > 1U << LOG_MAX_SEND_BBS ||
        !powerof2(driver->rq_wqe_count) || driver->rq_wqe_count > 1U << LOG_MAX_RECEIVES ||
        (driver->rq_wqe_count && (driver->rq_wqe_shift < log2_ceil(SEGMENT_SIZE) ||
                                  driver->rq_wqe_shift > log2_ceil(MAX_RECEIVE_WQE))))
        return EINVAL;

    receive_size = driver->rq_wqe_count ? (size_t)driver->rq_wqe_count << driver->rq_wqe_shift : 0;
    size = receive_size + (size_t)driver->sq_wqe_count * WQEBB_SIZE;
    qp->own_rq = (struct rq){
        .entries = receive_size ? to_pointer(driver->buf_addr) : NULL,
        .dbrec = (const __be32 *)to_pointer(driver->db_addr) + MLX5_RCV_DBR,
        .log_size = log2_ceil(driver->rq_wqe_count),
        .log_entry_size = receive_size ? driver->rq_wqe_shift : 0,
    };
    qp->sq = (struct send_queue){
        .bbs = driver->sq_wqe_count ? to_pointer(driver->buf_addr + receive_size) : NULL,
        .dbrec = (const __be32 *)to_pointer(driver->db_addr) + MLX5_SND_DBR,
        .log_size = log2_ceil(driver->sq_wqe_count),
    };
    return size ? resource_pin_ring(object, driver->buf_addr, size) : 0;
}

/* NULL for a type that is not modelled, or that the adapter lacks. */
static const struct qp_ops *ops_of(uint8_t type, uint32_t driver_flags)
{
    uint32_t dc_type = driver_flags & DC_FLAGS;

    if (type == IBV_QPT_DRIVER && has_feature(FEATURE_DC))
        return dc_type == MLX5_QP_FLAG_TYPE_DCI   ? &dci_ops
               : dc_type == MLX5_QP_FLAG_TYPE_DCT ? &dct_ops
                                                  : NULL;
    if (dc_type)
        return NULL;
    if (type == IBV_QPT_XRC_SEND && has_feature(FEATURE_XRC))
        return &xrc_initiator_ops;
    return type == IBV_QPT_RC ? &rc_ops : type == IBV_QPT_UD ? &ud_ops : NULL;
}

/* All but a DC target have a UAR, a send CQ and rings. */
static int take_send_side(const struct command *command, struct object *object,
                          const struct ib_uverbs_ex_create_qp *request)
{
    const struct mlx5_ib_create_qp *driver = command->driver_request;
    const struct object *uar = object_use(object, OBJECT_UAR, choose_uar(command));
    const struct object *send_cq = object_use(object, OBJECT_CQ, request->send_cq_handle);
    struct qp *qp = object->qp;
    int error = uar && send_cq ? take_rings(object, driver) : EINVAL;

    if (error)
        return error;
    qp->uar = uar->uar;
    qp->send_cq = send_cq->cq;
    qp->offloads_rendezvous = qp->ops == &rc_ops && qp->rq && qp->rq->tags && !qp->sq.bbs;
    if ((driver->flags & MLX5_QP_FLAG_SCATTER_CQE) && (qp->ops == &rc_ops || qp->ops == &dci_ops)) {
        if (qp->ops == &rc_ops)
            qp->inline_receive = qp->receive_cq->ring.entry_size / 2;
        if (request->sq_sig_all || (driver->flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE))
            qp->inline_response = qp->send_cq->ring.entry_size / 2;
    }
    return 0;
}

static int take_target(struct qp *dct, const struct mlx5_ib_create_qp *driver)
{
    dct->send_cq = dct->receive_cq;
    dct->attrs.dc_key = driver->access_key;
    if ((driver->flags & MLX5_QP_FLAG_SCATTER_CQE) && dct->receive_cq->ring.entry_size == 128)
        dct->inline_receive = 64;
    return dct->rq ? 0 : EINVAL;
}

static int create_qp_from(const struct command *command,
                          const struct ib_uverbs_ex_create_qp *request)
{
    const struct mlx5_ib_create_qp *driver = command->driver_request;
    const struct qp_ops *ops = ops_of(request->qp_type, driver->flags);
    bool is_target = ops == &dct_ops;
    const struct object *receive_cq, *srq;
    struct object *object;
    struct qp *qp;
    int error;

    if (request->qp_type == IBV_QPT_XRC_RECV && has_feature(FEATURE_XRC))
        return command_create_xrc_target(command, request);
    if (!ops || request->comp_mask ||
        (request->create_flags & ~IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK) ||
        (driver->flags & ~KNOWN_DRIVER_FLAGS))
        return EOPNOTSUPP;
    error = ops == &xrc_initiator_ops ? xrc_start() : 0;
    if (error)
        return error;
    object = object_new(command->context, is_target ? OBJECT_DCT : OBJECT_QP, sizeof(struct qp));
    if (!object)
        return ENOMEM;
    receive_cq =
        object_use(object, OBJECT_CQ,
                   ops == &xrc_initiator_ops ? request->send_cq_handle : request->recv_cq_handle);
    srq = request->is_srq ? object_use(object, OBJECT_SRQ, request->srq_handle) : NULL;
    if (!receive_cq || (request->is_srq && !srq) ||
        !object_use(object, OBJECT_PD, request->pd_handle))
        return EINVAL;

    qp = object->qp;
    qp->ops = ops;
    qp->receive_cq = receive_cq->cq;
    qp->rq = srq ? srq->rq : NULL;
    qp->pd = request->pd_handle;
    qp->user_index = driver->uidx & QPN_MASK;
    qp->attrs.log_max_message = LOG_MAX_MESSAGE;
    error = is_target ? take_target(qp, driver) : take_send_side(command, object, request);
    if (error)
        return error;
    object->user_handle = request->user_handle;
    object->verbs_qp.signals_all = request->sq_sig_all;
    error = resource_start_qp(object);

    *(struct ib_uverbs_create_qp_resp *)command->response = (struct ib_uverbs_create_qp_resp){
        .qp_handle = object->handle,
        .qpn = is_target ? 0 : qp->number, /* a target learns its number in RTR */
        .max_send_wr = request->max_send_wr,
        .max_recv_wr = request->max_recv_wr,
        .max_send_sge = request->max_send_sge,
        .max_recv_sge = request->max_recv_sge,
        .max_inline_data = request->max_inline_data,
    };
    ((struct mlx5_ib_create_qp_resp *)command->driver_response)->ece_options =
        is_target ? 0 : ece_offered(driver->ece_options);
    if (!error)
        command_note(command, IB_USER_VERBS_CMD_CREATE_QP, qp->number);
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

static int destroy_qp(const struct command *command)
{
    const struct ib_uverbs_destroy_qp *request = command->request;
    struct event_counts counts = {0};
    const struct object *object = object_find_any(command->context, request->qp_handle);
    int error =
        command_destroy(command->context, object && object_is_qp(object) ? object->type : OBJECT_QP,
                        request->qp_handle, &counts);

    ((struct ib_uverbs_destroy_qp_resp *)command->response)->events_reported = counts.async;
    return error;
}

const struct command_spec qp_commands[] = {
    {IB_USER_VERBS_CMD_CREATE_QP, create_qp, sizeof(struct ib_uverbs_create_qp),
     sizeof(struct ib_uverbs_create_qp_resp), false},
    {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_QP, create_qp_extended,
     offsetof(struct ib_uverbs_ex_create_qp, create_flags),
     sizeof(struct ib_uverbs_ex_create_qp_resp), false},
    {IB_USER_VERBS_CMD_DESTROY_QP, destroy_qp, sizeof(struct ib_uverbs_destroy_qp),
     sizeof(struct ib_uverbs_destroy_qp_resp), true},
    {0},
};
