/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is registered for DEVX queues. */
#include "sim/base/util.h"
#include "sim/uverbs/command.h"

#include <errno.h>
#include <unistd.h>

#define LOG_ADAPTER_PAGE 12

#define UMEM_ACCESS                                                                                \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |                   \
     IB_UVERBS_ACCESS_RELAXED_ORDERING)

/* Whether the bitmap has a size from the adapter's least to one that covers the memory. */
static bool has_usable_page_size(uint64_t sizes, uint64_t length)
{
    sizes &= -(1ULL << LOG_ADAPTER_PAGE);
    return sizes &&
           (unsigned)__builtin_ctzll(sizes) <= log2_ceil(MAX(length, (uint64_t)getpagesize()));
}

static int register_umem(struct method *method)
{
    uint64_t access = attribute_number(method, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS);
    uint64_t length = attribute_number(method, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN);
    uint64_t page_sizes = attribute_find(method, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP)
                              ? attribute_number(method, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP)
                              : UINT64_MAX;
    struct object *umem;
    int error;

    if (!method->context->has_devx || (access & ~UMEM_ACCESS) || !access_is_consistent(access) ||
        !has_usable_page_size(page_sizes, length))
        return EINVAL;
    umem = object_new(method->context, OBJECT_UMEM, sizeof(struct span));
    if (!umem)
        return ENOMEM;
    *umem->span = (struct span){
        .start = attribute_number(method, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR),
        .length = length,
        .is_writable = access & IBV_ACCESS_LOCAL_WRITE,
        .has_any_page_size = page_sizes >> 63,
    };
    error = dma_pin(umem->span->start, umem->span->length, PIN_RESIDENT, &umem->pinned);
    if (error)
        return error;
    attribute_set_handle(method, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, umem->handle);
    attribute_write(method, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, &umem->handle, sizeof(umem->handle));
    return 0;
}

static int deregister_umem(struct method *method)
{
    return command_destroy(method->context, OBJECT_UMEM,
                           attribute_number(method, MLX5_IB_ATTR_DEVX_UMEM_DEREG_HANDLE), NULL);
}

const struct method_spec umem_methods[] = {
    {MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG, register_umem, 0, 6, false},
    {MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_DEREG, deregister_umem, 0, 1, true},
    {0},
};
