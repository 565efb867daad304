/* SPDX-License-Identifier: BSD-3-Clause */
/* Methods for the adapter's own memory. */
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <unistd.h>

#define DM_ACCESS (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_ZERO_BASED)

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
    os_services.refresh_traps();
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
    os_services.refresh_traps();
    return 0;
}

static int allocate_device_memory(struct method *method)
{
    struct object *object;
    uint64_t offset;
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
    offset = object->span->start % getpagesize();
    attribute_set_handle(method, UVERBS_ATTR_ALLOC_DM_HANDLE, object->handle);
    attribute_write(method, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, &offset, sizeof(offset));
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
    int error;

    if (!region)
        return ENOMEM;
    if ((access & ~DM_ACCESS) || !access_is_consistent(access))
        return EINVAL;
    memory =
        object_use(region, OBJECT_DM, attribute_number(method, UVERBS_ATTR_REG_DM_MR_DM_HANDLE));
    if (!memory || !(access & IBV_ACCESS_ZERO_BASED) || offset > memory->span->length ||
        length > memory->span->length - offset)
        return EINVAL;
    region->mkey->access = access & ~IBV_ACCESS_ZERO_BASED;
    region->mkey->is_device_memory = true;
    region->mkey->length = length;
    region->mkey->memory = (uintptr_t)method->context->device_memory + memory->span->start + offset;
    error =
        resource_start_region(region, attribute_number(method, UVERBS_ATTR_REG_DM_MR_PD_HANDLE));
    if (error)
        return error;

    attribute_set_handle(method, UVERBS_ATTR_REG_DM_MR_HANDLE, region->handle);
    attribute_write(method, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, &region->mkey->key, sizeof(uint32_t));
    attribute_write(method, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, &region->mkey->key, sizeof(uint32_t));
    return 0;
}

const struct method_spec device_memory_methods[] = {
    {UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, allocate_device_memory, 3, 3, false},
    {UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, free_device_memory, 1, 0, true},
    {UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, register_device_memory, 8, 0, false},
    {0},
};
