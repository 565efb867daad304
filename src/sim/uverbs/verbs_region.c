/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for protection domains, memory regions and windows. */
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/relaxed.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>
#include <unistd.h>

#define WINDOW_ENTRIES 4

static int allocate_pd(const struct command *command)
{
    const struct object *pd = object_new(command->context, OBJECT_PD, 0);

    if (!pd)
        return ENOMEM;
    ((struct ib_uverbs_alloc_pd_resp *)command->response)->pd_handle = pd->handle;
    ((struct mlx5_ib_alloc_pd_resp *)command->driver_response)->pdn = pd->handle;
    return 0;
}

static int deallocate_pd(const struct command *command)
{
    const struct ib_uverbs_dealloc_pd *request = command->request;

    return command_destroy(command->context, OBJECT_PD, request->pd_handle, NULL);
}

static int pin_region(const struct mkey *mkey, uint64_t *pinned)
{
    if ((mkey->memory ^ mkey->start) % getpagesize())
        return EINVAL;
    /* Such a region may be unmapped as yet, or be the whole address space. */
    if (mkey->is_on_demand)
        return mkey->length && mkey->memory + mkey->length > mkey->memory ? 0 : EINVAL;
    return dma_pin(mkey->memory, mkey->length,
                   mkey->access & IBV_ACCESS_LOCAL_WRITE ? PIN_WRITE : PIN_READ, pinned);
}

static int register_region(const struct command *command)
{
    const struct ib_uverbs_reg_mr *request = command->request;
    struct ib_uverbs_reg_mr_resp *response = command->response;
    struct object *region = object_new(command->context, OBJECT_MKEY, sizeof(struct mkey));
    int error = region ? resource_set_access(region->mkey, request->access_flags) : ENOMEM;

    if (error)
        return error;
    region->mkey->start = request->hca_va;
    region->mkey->length = request->length;
    region->mkey->memory = request->start;
    error = pin_region(region->mkey, &region->pinned);
    if (!error)
        error = resource_start_region(region, request->pd_handle);
    response->mr_handle = region->handle;
    response->lkey = response->rkey = region->mkey->key;
    return error;
}

static int reregister_region(const struct command *command)
{
    const struct ib_uverbs_rereg_mr *request = command->request;
    struct ib_uverbs_rereg_mr_resp *response = command->response;
    struct object *region = object_find(command->context, OBJECT_MKEY, request->mr_handle);
    bool changes_pd = request->flags & IBV_REREG_MR_CHANGE_PD;
    uint64_t pinned = 0;
    struct mkey changed;
    int error = 0;

    if (!region || region->is_devx)
        return object_lookup_error(command->context, request->mr_handle);
    if (!request->flags || region->mkey->is_device_memory || region->mkey->is_dma_buf ||
        region->mkey->is_window ||
        (changes_pd && !object_find(command->context, OBJECT_PD, request->pd_handle)))
        return EINVAL;
    changed = *region->mkey;
    if (request->flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
        changed.start = request->hca_va;
        changed.length = request->length;
        changed.memory = request->start;
    }
    if (request->flags & IBV_REREG_MR_CHANGE_ACCESS)
        error = resource_set_access(&changed, request->access_flags);
    if (!error)
        error = pin_region(&changed, &pinned);
    if (error)
        return error;

    relaxed_flush(command->context->device);
    if (changes_pd) {
        region->used[--region->num_used]->users--;
        object_use(region, OBJECT_PD, request->pd_handle);
        changed.pd = request->pd_handle;
    }
    dma_unpin(region->pinned);
    region->pinned = pinned;
    *region->mkey = changed;
    response->lkey = response->rkey = changed.key;
    return 0;
}

static int deregister_region(const struct command *command)
{
    const struct ib_uverbs_dereg_mr *request = command->request;

    return command_destroy(command->context, OBJECT_MKEY, request->mr_handle, NULL);
}

static int allocate_window(const struct command *command)
{
    const struct ib_uverbs_alloc_mw *request = command->request;
    struct ib_uverbs_alloc_mw_resp *response = command->response;
    struct object *window;
    int error;

    if (!has_feature(FEATURE_WINDOWS))
        return EOPNOTSUPP;
    if (request->mw_type != IBV_MW_TYPE_1 && request->mw_type != IBV_MW_TYPE_2)
        return EINVAL;
    window = object_new(command->context, OBJECT_MKEY,
                        sizeof(struct mkey) + WINDOW_ENTRIES * sizeof(struct mkey_entry));
    if (!window)
        return ENOMEM;
    *window->mkey = (struct mkey){
        .is_window = true,
        .is_free = true,
        .allows_umr = true,
        .allows_remote_invalidation = request->mw_type == IBV_MW_TYPE_2,
        .qpn = ANY_QP,
        .capacity = WINDOW_ENTRIES,
    };
    error = resource_start_region(window, request->pd_handle);
    response->mw_handle = window->handle;
    response->rkey = window->mkey->key;
    return error;
}

static int deallocate_window(const struct command *command)
{
    const struct ib_uverbs_dealloc_mw *request = command->request;

    return command_destroy(command->context, OBJECT_MKEY, request->mw_handle, NULL);
}

const struct command_spec region_commands[] = {
    {IB_USER_VERBS_CMD_ALLOC_MW, allocate_window, sizeof(struct ib_uverbs_alloc_mw),
     sizeof(struct ib_uverbs_alloc_mw_resp), false},
    {IB_USER_VERBS_CMD_DEALLOC_MW, deallocate_window, sizeof(struct ib_uverbs_dealloc_mw), 0, true},
    {IB_USER_VERBS_CMD_ALLOC_PD, allocate_pd, sizeof(struct ib_uverbs_alloc_pd),
     sizeof(struct ib_uverbs_alloc_pd_resp), false},
    {IB_USER_VERBS_CMD_DEALLOC_PD, deallocate_pd, sizeof(struct ib_uverbs_dealloc_pd), 0, true},
    {IB_USER_VERBS_CMD_REG_MR, register_region, sizeof(struct ib_uverbs_reg_mr),
     sizeof(struct ib_uverbs_reg_mr_resp), false},
    {IB_USER_VERBS_CMD_REREG_MR, reregister_region, sizeof(struct ib_uverbs_rereg_mr),
     sizeof(struct ib_uverbs_rereg_mr_resp), false},
    {IB_USER_VERBS_CMD_DEREG_MR, deregister_region, sizeof(struct ib_uverbs_dereg_mr), 0, true},
    {0},
};
