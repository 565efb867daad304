/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for protection domains, memory regions and device memory. */
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"
#include "sim/uverbs/trap.h"

#include <errno.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <unistd.h>

#define ACCESS_WRITES (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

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

static int set_access(struct mkey *mkey, uint64_t flags)
{
    const uint64_t known = IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_MW_BIND |
                           IBV_ACCESS_ZERO_BASED | IB_UVERBS_ACCESS_HUGETLB |
                           IB_UVERBS_ACCESS_OPTIONAL_RANGE;

    if (flags & IBV_ACCESS_ON_DEMAND)
        return EOPNOTSUPP;
    if ((flags & ~known) || ((flags & ACCESS_WRITES) && !(flags & IBV_ACCESS_LOCAL_WRITE)))
        return EINVAL;
    mkey->access = flags & (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE);
    mkey->is_relaxed =
        (flags & IB_UVERBS_ACCESS_RELAXED_ORDERING) && has_feature(FEATURE_RELAXED_ORDERING);
    return 0;
}

static int pin_region(const struct mkey *mkey, uint64_t *pinned)
{
    if ((mkey->memory ^ mkey->start) % getpagesize())
        return EINVAL;
    return dma_pin(mkey->memory, mkey->length, mkey->access & ACCESS_WRITES ? PIN_WRITE : PIN_READ,
                   pinned);
}

static int start_region(struct object *region, uint64_t pd)
{
    /* The low byte changes from key to key, so that a stale one is not soon valid again. */
    static uint8_t variant;

    if (!object_use(region, OBJECT_PD, pd))
        return EINVAL;
    region->mkey->pd = pd;
    return resource_start_mkey(region, ++variant);
}

static int register_region(const struct command *command)
{
    const struct ib_uverbs_reg_mr *request = command->request;
    struct ib_uverbs_reg_mr_resp *response = command->response;
    struct object *region = object_new(command->context, OBJECT_MKEY, sizeof(struct mkey));
    int error = region ? set_access(region->mkey, request->access_flags) : ENOMEM;

    if (error)
        return error;
    region->mkey->start = request->hca_va;
    region->mkey->length = request->length;
    region->mkey->memory = request->start;
    error = pin_region(region->mkey, &region->pinned);
    if (!error)
        error = start_region(region, request->pd_handle);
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

    if (!region || region->is_devx || region->mkey->is_device_memory ||
        (changes_pd && !object_find(command->context, OBJECT_PD, request->pd_handle)))
        return EINVAL;
    changed = *region->mkey;
    if (request->flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
        changed.start = request->hca_va;
        changed.length = request->length;
        changed.memory = request->start;
    }
    if (request->flags & IBV_REREG_MR_CHANGE_ACCESS)
        error = set_access(&changed, request->access_flags);
    if (!error)
        error = pin_region(&changed, &pinned);
    if (error)
        return error;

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

/* An allocation, by any context of the device, that overlaps this range. */
static const struct span *find_overlap(unsigned device, const struct span *wanted)
{
    const struct context *context;
    const struct object *object;

    LIST_FOREACH(context, &contexts, next)
        LIST_FOREACH(object, &context->device_allocations, in_kind)
            if (context->device == device &&
                wanted->start < object->span->start + object->span->length &&
                object->span->start < wanted->start + wanted->length)
                return object->span;
    return NULL;
}

static void stop_device_memory(struct object *object)
{
    LIST_REMOVE(object, in_kind);
    trap_refresh();
}

static int place_device_memory(struct object *object, uint64_t length, uint64_t log_alignment)
{
    struct context *context = object->context;
    struct span *span = object->span;
    const struct span *other;

    if (!length || length > MAX_DM_SIZE || log_alignment > log2_ceil(MAX_DM_SIZE))
        return EINVAL;
    span->length = length;
    /* As in the kernel, no two share a page: libmlx5 maps only as many as the length needs. */
    while ((other = find_overlap(context->device, span)))
        span->start = roundup(other->start + other->length,
                              MAX(1ULL << log_alignment, (uint64_t)getpagesize()));
    if (!context->device_memory)
        context->device_memory =
            context_map(context, mmap_page(MLX5_IB_MMAP_DEVICE_MEM, 0), MAX_DM_SIZE);
    if (span->start + span->length > sim_options.dm_size || !context->device_memory)
        return ENOMEM;

    LIST_INSERT_HEAD(&context->device_allocations, object, in_kind);
    object->stop = stop_device_memory;
    trap_refresh();
    return 0;
}

static int allocate_device_memory(struct method *method)
{
    struct object *object;
    uint16_t page;
    int error;

    if (!has_feature(FEATURE_DEVICE_MEMORY) ||
        (attribute_find(method, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE) &&
         attribute_number(method, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE) != MLX5_IB_UAPI_DM_TYPE_MEMIC))
        return EOPNOTSUPP;
    object = object_new(method->context, OBJECT_DM, sizeof(struct span));
    if (!object)
        return ENOMEM;
    error = place_device_memory(object, attribute_number(method, UVERBS_ATTR_ALLOC_DM_LENGTH),
                                attribute_number(method, UVERBS_ATTR_ALLOC_DM_ALIGNMENT));
    if (error)
        return error;

    page = object->span->start / getpagesize();
    attribute_set_handle(method, UVERBS_ATTR_ALLOC_DM_HANDLE, object->handle);
    attribute_write(method, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, &object->span->start,
                    sizeof(object->span->start));
    attribute_write(method, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, &page, sizeof(page));
    return 0;
}

static int free_device_memory(struct method *method)
{
    return command_destroy(method->context, OBJECT_DM,
                           attribute_number(method, UVERBS_ATTR_FREE_DM_HANDLE), NULL);
}

static int register_device_memory(struct method *method)
{
    uint64_t access = attribute_number(method, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS);
    uint64_t offset = attribute_number(method, UVERBS_ATTR_REG_DM_MR_OFFSET);
    uint64_t length = attribute_number(method, UVERBS_ATTR_REG_DM_MR_LENGTH);
    struct object *region = object_new(method->context, OBJECT_MKEY, sizeof(struct mkey));
    const struct object *memory;
    int error = region ? set_access(region->mkey, access) : ENOMEM;

    if (error)
        return error;
    memory =
        object_use(region, OBJECT_DM, attribute_number(method, UVERBS_ATTR_REG_DM_MR_DM_HANDLE));
    if (!memory || !(access & IBV_ACCESS_ZERO_BASED) || offset > memory->span->length ||
        length > memory->span->length - offset)
        return EINVAL;
    region->mkey->is_device_memory = true;
    region->mkey->length = length;
    region->mkey->memory = (uintptr_t)method->context->device_memory + memory->span->start + offset;
    error = start_region(region, attribute_number(method, UVERBS_ATTR_REG_DM_MR_PD_HANDLE));
    if (error)
        return error;

    attribute_set_handle(method, UVERBS_ATTR_REG_DM_MR_HANDLE, region->handle);
    attribute_write(method, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, &region->mkey->key, sizeof(uint32_t));
    attribute_write(method, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, &region->mkey->key, sizeof(uint32_t));
    return 0;
}

const struct command_spec memory_commands[] = {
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

const struct method_spec memory_methods[] = {
    {UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, allocate_device_memory, 3, 3, false},
    {UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, free_device_memory, 1, 0, true},
    {UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, register_device_memory, 8, 0, false},
    {0},
};
