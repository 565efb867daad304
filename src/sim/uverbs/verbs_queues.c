/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for completion queues and shared receive queues. */
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"
#include "sim/uverbs/verbs_ring.h"

static int take_cq_ring(struct object *object, uint32_t entries,
                        const struct mlx5_ib_resize_cq *place, struct cq_ring *ring)
{
    *ring = (struct cq_ring){
        .entries = to_pointer(place->buf_addr),
        .log_size = log2_ceil(entries + 1ULL),
        .entry_size = place->cqe_size,
    };
    if (!entries || ring->log_size > LOG_MAX_CQES ||
        (place->cqe_size != 64 && place->cqe_size != 128))
        return EINVAL;
    return pin_ring(object, place->buf_addr, (size_t)ring->entry_size << ring->log_size);
}

static int make_cq(const struct command *command, const struct ib_uverbs_ex_create_cq *request)
{
    const struct mlx5_ib_create_cq *driver = command->driver_request;
    const struct mlx5_ib_resize_cq place = {driver->buf_addr, MIN(driver->cqe_size, UINT16_MAX), 0,
                                            0};
    struct ib_uverbs_create_cq_resp *response = command->response;
    struct channel *channel = channel_find(request->comp_channel);
    struct object *object = object_new(command->context, OBJECT_CQ, sizeof(struct cq));
    const struct object *uar;
    int error;

    if (!object)
        return ENOMEM;
    if (driver->cqe_comp_en || (driver->flags & ~MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) ||
        (request->flags &
         ~(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)))
        return EOPNOTSUPP;
    if (request->comp_channel >= 0 && (!channel || channel->kind != CHANNEL_COMPLETION))
        return EBADF;
    uar = object_use(object, OBJECT_UAR,
                     driver->flags
                         ? resource_uar_by_short_id(command->context, driver->uar_page_index)
                         : resource_legacy_uar(command->context, false, 0));
    if (!uar || request->comp_vector >= NUM_VECTORS)
        return EINVAL;
    error = take_cq_ring(object, request->cqe, &place, &object->cq->ring);
    if (!error)
        error = check_record(driver->db_addr);
    if (error)
        return error;

    object->user_handle = request->user_handle;
    object->completion_channel = channel ? channel_get(channel) : NULL;
    object->cq->uar = uar->uar;
    object->cq->record = to_pointer(driver->db_addr);
    object->cq->ignores_overrun = request->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
    response->cq_handle = object->handle;
    response->cqe = (1U << object->cq->ring.log_size) - 1;
    ((struct mlx5_ib_create_cq_resp *)command->driver_response)->cqn = object->handle;
    return resource_start_cq(object);
}

static int create_cq(const struct command *command)
{
    const struct ib_uverbs_create_cq *request = command->request;

    return make_cq(command, &(struct ib_uverbs_ex_create_cq){
                                .user_handle = request->user_handle,
                                .cqe = request->cqe,
                                .comp_vector = request->comp_vector,
                                .comp_channel = request->comp_channel,
                            });
}

static int create_cq_extended(const struct command *command)
{
    struct ib_uverbs_ex_create_cq_resp *response = command->response;

    response->response_length = sizeof(*response);
    return make_cq(command, command->request);
}

static int resize_cq(const struct command *command)
{
    const struct ib_uverbs_resize_cq *request = command->request;
    struct object *object = object_find(command->context, OBJECT_CQ, request->cq_handle);
    struct cq_ring ring;
    uint64_t old_pinned;
    int error;

    if (!object || object->is_devx)
        return EINVAL;
    old_pinned = object->pinned;
    error = take_cq_ring(object, request->cqe, command->driver_request, &ring);
    if (error)
        return error;
    if (!cq_resize(object->cq, ring)) {
        old_pinned = object->pinned - old_pinned;
        error = EINVAL;
    }
    dma_unpin(old_pinned);
    object->pinned -= old_pinned;
    ((struct ib_uverbs_resize_cq_resp *)command->response)->cqe = (1U << ring.log_size) - 1;
    return error;
}

static int destroy_cq(const struct command *command)
{
    const struct ib_uverbs_destroy_cq *request = command->request;
    struct ib_uverbs_destroy_cq_resp *response = command->response;
    struct event_counts counts = {0};
    int error = command_destroy(command->context, OBJECT_CQ, request->cq_handle, &counts);

    response->comp_events_reported = counts.completion;
    response->async_events_reported = counts.async;
    return error;
}

static uint32_t srq_max_sge(const struct rq *rq)
{
    return (1U << rq->log_entry_size) / SEGMENT_SIZE - 1;
}

static int make_srq(const struct command *command, const struct ib_uverbs_create_xsrq *request)
{
    const struct mlx5_ib_create_srq *driver = command->driver_request;
    struct ib_uverbs_create_srq_resp *response = command->response;
    struct object *object = object_new(command->context, OBJECT_SRQ, sizeof(struct rq));
    struct rq *rq;
    int error;

    if (!object)
        return ENOMEM;
    if (driver->flags ||
        (request->srq_type != IB_UVERBS_SRQT_BASIC && request->srq_type != IB_UVERBS_SRQT_TM))
        return EOPNOTSUPP;
    rq = object->rq;
    *rq = (struct rq){
        .entries = to_pointer(driver->buf_addr),
        .record = to_pointer(driver->db_addr),
        .pd = request->pd_handle,
        .log_size = log2_ceil(request->max_wr + 1ULL),
        .log_entry_size = log2_ceil((MAX(request->max_sge, 1) + 1ULL) * SEGMENT_SIZE),
        .has_header = true,
        .order = RQ_LIST,
    };
    resource_start_srq(object);
    if (!object_use(object, OBJECT_PD, request->pd_handle) || rq->log_size > LOG_MAX_RECEIVES ||
        rq->log_entry_size > log2_ceil(MAX_RECEIVE_WQE))
        return EINVAL;
    error = pin_ring(object, driver->buf_addr, 1UL << (rq->log_size + rq->log_entry_size));
    if (!error)
        error = check_record(driver->db_addr);
    if (!error && request->srq_type == IB_UVERBS_SRQT_TM)
        error = resource_start_tags(object, log2_ceil(request->max_num_tags + 1ULL),
                                    request->cq_handle, driver->uidx);

    object->user_handle = request->user_handle;
    response->srq_handle = response->srqn = object->handle;
    response->max_wr = (1U << rq->log_size) - 1;
    response->max_sge = request->max_sge;
    ((struct mlx5_ib_create_srq_resp *)command->driver_response)->srqn = object->handle;
    return error;
}

static int create_srq(const struct command *command)
{
    const struct ib_uverbs_create_srq *request = command->request;

    return make_srq(command, &(struct ib_uverbs_create_xsrq){
                                 .user_handle = request->user_handle,
                                 .srq_type = IB_UVERBS_SRQT_BASIC,
                                 .pd_handle = request->pd_handle,
                                 .max_wr = request->max_wr,
                                 .max_sge = request->max_sge,
                             });
}

static int create_srq_extended(const struct command *command)
{
    return make_srq(command, command->request);
}

static int modify_srq(const struct command *command)
{
    const struct ib_uverbs_modify_srq *request = command->request;
    const struct object *object = object_find(command->context, OBJECT_SRQ, request->srq_handle);

    if (!object || (request->attr_mask & ~IBV_SRQ_LIMIT))
        return EINVAL;
    if (request->attr_mask & IBV_SRQ_LIMIT) {
        if (request->srq_limit >> object->rq->log_size)
            return EINVAL;
        object->rq->limit = request->srq_limit;
    }
    return 0;
}

static int query_srq(const struct command *command)
{
    const struct ib_uverbs_query_srq *request = command->request;
    const struct object *object = object_find(command->context, OBJECT_SRQ, request->srq_handle);

    if (!object)
        return EINVAL;
    *(struct ib_uverbs_query_srq_resp *)command->response = (struct ib_uverbs_query_srq_resp){
        .max_wr = (1U << object->rq->log_size) - 1,
        .max_sge = srq_max_sge(object->rq),
        .srq_limit = object->rq->limit,
    };
    return 0;
}

static int destroy_srq(const struct command *command)
{
    const struct ib_uverbs_destroy_srq *request = command->request;
    struct event_counts counts = {0};
    int error = command_destroy(command->context, OBJECT_SRQ, request->srq_handle, &counts);

    ((struct ib_uverbs_destroy_srq_resp *)command->response)->events_reported = counts.async;
    return error;
}

const struct command_spec queue_commands[] = {
    {IB_USER_VERBS_CMD_CREATE_CQ, create_cq, sizeof(struct ib_uverbs_create_cq),
     sizeof(struct ib_uverbs_create_cq_resp), false},
    {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ, create_cq_extended,
     offsetof(struct ib_uverbs_ex_create_cq, flags), sizeof(struct ib_uverbs_ex_create_cq_resp),
     false},
    {IB_USER_VERBS_CMD_RESIZE_CQ, resize_cq, sizeof(struct ib_uverbs_resize_cq),
     sizeof(struct ib_uverbs_resize_cq_resp), false},
    {IB_USER_VERBS_CMD_DESTROY_CQ, destroy_cq, sizeof(struct ib_uverbs_destroy_cq),
     sizeof(struct ib_uverbs_destroy_cq_resp), true},
    {IB_USER_VERBS_CMD_CREATE_SRQ, create_srq, sizeof(struct ib_uverbs_create_srq),
     sizeof(struct ib_uverbs_create_srq_resp), false},
    {IB_USER_VERBS_CMD_CREATE_XSRQ, create_srq_extended, sizeof(struct ib_uverbs_create_xsrq),
     sizeof(struct ib_uverbs_create_srq_resp), false},
    {IB_USER_VERBS_CMD_MODIFY_SRQ, modify_srq, sizeof(struct ib_uverbs_modify_srq), 0, false},
    {IB_USER_VERBS_CMD_QUERY_SRQ, query_srq, sizeof(struct ib_uverbs_query_srq),
     sizeof(struct ib_uverbs_query_srq_resp), false},
    {IB_USER_VERBS_CMD_DESTROY_SRQ, destroy_srq, sizeof(struct ib_uverbs_destroy_srq),
     sizeof(struct ib_uverbs_destroy_srq_resp), true},
    {0},
};
