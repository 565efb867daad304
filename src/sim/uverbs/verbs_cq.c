/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for completion queues. */
#include "sim/base/util.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>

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
    return resource_pin_ring(object, place->buf_addr, (size_t)ring->entry_size << ring->log_size);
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
        error = resource_pin_dbrec(object, driver->db_addr);
    if (error)
        return error;

    object->user_handle = request->user_handle;
    object->completion_channel = channel ? channel_get(channel) : NULL;
    object->cq->uar = uar->uar;
    object->cq->dbrec = to_pointer(driver->db_addr);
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
        return object_lookup_error(command->context, request->cq_handle);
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

const struct command_spec cq_commands[] = {
    {IB_USER_VERBS_CMD_CREATE_CQ, create_cq, sizeof(struct ib_uverbs_create_cq),
     sizeof(struct ib_uverbs_create_cq_resp), false},
    {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ, create_cq_extended,
     offsetof(struct ib_uverbs_ex_create_cq, flags), sizeof(struct ib_uverbs_ex_create_cq_resp),
     false},
    {IB_USER_VERBS_CMD_RESIZE_CQ, resize_cq, sizeof(struct ib_uverbs_resize_cq),
     sizeof(struct ib_uverbs_resize_cq_resp), false},
    {IB_USER_VERBS_CMD_DESTROY_CQ, destroy_cq, sizeof(struct ib_uverbs_destroy_cq),
     sizeof(struct ib_uverbs_destroy_cq_resp), true},
    {0},
};
