/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a DEVX object: its commands and its memory. */
#include "uct/ib/mlx5/dev/devx.h"

#include <errno.h>

enum {
    STATUS_LIMIT_EXCEEDED = 0x08,
    STATUS_NO_RESOURCES = 0x0f
};

typedef struct {
    __be32 words[RCX_CMD_HEADER_SIZE / 4];
} reply_t;

rcx_command_t rcx_command(rcx_command_code_t code, const char *name, size_t size)
{
    rcx_command_t command = {.name = name, .size = size};

    rcx_command_set(&command, CMD_OPCODE, code);
    return command;
}

static ucs_status_t fail_command(const rcx_command_t *command, int error, const reply_t *reply,
                                 rcx_demand_t demand, rcx_fault_t *fault)
{
    uint32_t status = rcx_field_get(reply->words, REPLY_STATUS);
    char call[96] = "";

    rcx_append(call, sizeof(call), "DEVX %s", command->name);
    if (status != 0)
        rcx_append(call, sizeof(call), " (firmware status 0x%x, syndrome 0x%x)", status,
                   rcx_field_get(reply->words, REPLY_SYNDROME));
    if (status == STATUS_LIMIT_EXCEEDED || status == STATUS_NO_RESOURCES)
        error = ENOMEM;
    return rcx_fail_call(fault, call, error, demand);
}

ucs_status_t rcx_devx_create(rcx_adapter_t *adapter, rcx_command_t *command, rcx_handle_t *handle,
                             rcx_demand_t demand, rcx_fault_t *fault)
{
    reply_t reply = {0};

    handle->object = mlx5dv_devx_obj_create(adapter->devx->context, command->words, command->size,
                                            &reply, sizeof(reply));
    if (handle->object == NULL)
        return fail_command(command, errno, &reply, demand, fault);
    handle->number = rcx_field_get(reply.words, CMD_OBJECT);
    return UCS_OK;
}

ucs_status_t rcx_devx_modify(const rcx_handle_t *handle, rcx_command_t *command, rcx_fault_t *fault)
{
    reply_t reply = {0};

    rcx_command_set(command, CMD_OBJECT, handle->number);
    int error = handle->is_verbs_qp ? mlx5dv_devx_qp_modify(handle->qp, command->words,
                                                            command->size, &reply, sizeof(reply))
                                    : mlx5dv_devx_obj_modify(handle->object, command->words,
                                                             command->size, &reply, sizeof(reply));
    return error == 0 ? UCS_OK : fail_command(command, error, &reply, (rcx_demand_t){0}, fault);
}

int rcx_devx_query_verbs_qp(struct ibv_qp *qp, __be32 reply[RCX_CMD_CONTEXT_SIZE / 4])
{
    rcx_command_t query = rcx_command(RCX_CMD_QUERY_QP, "QUERY_QP", RCX_CMD_HEADER_SIZE);

    rcx_command_set(&query, CMD_OBJECT, qp->qp_num);
    return mlx5dv_devx_qp_query(qp, query.words, query.size, reply, RCX_CMD_CONTEXT_SIZE);
}

ucs_status_t rcx_devx_take_dbrec(rcx_adapter_t *adapter, rcx_handle_t *handle, rcx_fault_t *fault)
{
    return rcx_slab_take(&adapter->devx->dbrecs, adapter->devx->context, &handle->dbrec, fault);
}

ucs_status_t rcx_devx_own_ring(rcx_adapter_t *adapter, rcx_handle_t *handle, size_t size,
                               rcx_fault_t *fault)
{
    ucs_status_t status = rcx_umem_create(adapter->devx->context, size, &handle->own_umem, fault);

    if (status == UCS_OK)
        handle->ring = (rcx_pinned_t){handle->own_umem, handle->own_umem->start};
    return status;
}

void rcx_devx_destroy(rcx_adapter_t *adapter, rcx_handle_t *handle)
{
    if (handle->object != NULL)
        mlx5dv_devx_obj_destroy(handle->object);
    if (handle->dbrec.address != NULL)
        rcx_slab_give_back(&adapter->devx->dbrecs, handle->dbrec);
    if (handle->own_umem != NULL)
        rcx_umem_destroy(handle->own_umem);
    else if (handle->ring.address != NULL)
        rcx_slab_give_back(&adapter->devx->send_rings, handle->ring);
    *handle = (rcx_handle_t){0};
}
