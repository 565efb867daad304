/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for shared receive queues. */
#include "sim/base/util.h"
#include "sim/nic/tag.h"
#include "sim/nic/xrc.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>

static void stop_xrc_srq(struct object *object)
{
    xrc_srq_remove(object->rq);
    rq_reset(object->rq);
}

static int join_domain(struct object *object, uint32_t domain_handle, uint32_t *number)
{
    const struct object *domain = object_use(object, OBJECT_XRC_DOMAIN, domain_handle);

    if (!domain || !object->rq->cq)
        return EINVAL;
    object->rq->xrc_domain = domain->xrc_domain->number;
    object->stop = stop_xrc_srq;
    return xrc_srq_add(object->rq, number);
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
    if (driver->flags || request->srq_type > IB_UVERBS_SRQT_TM)
        return EOPNOTSUPP;
    rq = object->rq;
    *rq = (struct rq){
        .entries = to_pointer(driver->buf_addr),
        .dbrec = to_pointer(driver->db_addr),
        .pd = request->pd_handle,
        .log_size = log2_ceil(request->max_wr + 1ULL),
        .log_entry_size = log2_ceil((MAX(request->max_sge, 1) + 1ULL) * SEGMENT_SIZE),
        .has_header = true,
        .order = RQ_LIST,
    };
    resource_start_srq(object);
    response->srqn = object->handle;
    if (!object_use(object, OBJECT_PD, request->pd_handle) || rq->log_size > LOG_MAX_RECEIVES ||
        rq->log_entry_size > log2_ceil(MAX_RECEIVE_WQE))
        return EINVAL;
    error = resource_pin_ring(object, driver->buf_addr, 1UL << (rq->log_size + rq->log_entry_size));
    if (!error)
        error = resource_pin_dbrec(object, driver->db_addr);
    if (!error && request->srq_type != IB_UVERBS_SRQT_BASIC) {
        const struct object *cq = object_use(object, OBJECT_CQ, request->cq_handle);

        rq->cq = cq ? cq->cq : NULL;
        rq->user_index = driver->uidx;
        error = request->srq_type == IB_UVERBS_SRQT_XRC
                    ? join_domain(object, request->xrcd_handle, &response->srqn)
                    : tag_list_add(rq, command->context->device,
                                   log2_ceil(request->max_num_tags + 1ULL));
    }

    object->user_handle = request->user_handle;
    response->srq_handle = object->handle;
    response->max_wr = (1U << rq->log_size) - 1;
    response->max_sge = request->max_sge;
    ((struct mlx5_ib_create_srq_resp *)command->driver_response)->srqn = response->srqn;
    if (!error)
        command_note(command, IB_USER_VERBS_CMD_CREATE_SRQ, object->handle);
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

    if (!object || object->is_devx)
        return object_lookup_error(command->context, request->srq_handle);
    if (request->attr_mask & IBV_SRQ_MAX_WR)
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

    if (!object || object->is_devx)
        return object_lookup_error(command->context, request->srq_handle);
    *(struct ib_uverbs_query_srq_resp *)command->response = (struct ib_uverbs_query_srq_resp){
        .max_wr = (1U << object->rq->log_size) - 1,
        .max_sge = (1U << object->rq->log_entry_size) / SEGMENT_SIZE - 1,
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

const struct command_spec srq_commands[] = {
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
