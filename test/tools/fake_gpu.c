/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded, stands in for a CUDA GPU. UCX's `self` component plays `cuda_cpy`, which allocates
 * only in a current context. Once that memory is registered, the CPU cannot touch it, but mlx5sim
 * can. With NO_GPU_MODULE set, nothing plays that component.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <uct/api/uct.h>

#define EXPORT     __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

EXPORT int cuInit(unsigned flags);
EXPORT int cuDeviceGet(int *device, int ordinal);
EXPORT int cuDevicePrimaryCtxRetain(void **context, int device);
EXPORT int cuCtxSetCurrent(void *context);

static bool is_initialised;
static bool has_context;
static void *newest_allocation;

int cuInit(unsigned flags)
{
    is_initialised = flags == 0;
    return !is_initialised;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return !is_initialised;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &has_context;
    return device != 0;
}

int cuCtxSetCurrent(void *context)
{
    has_context = context == &has_context;
    return !has_context;
}

EXPORT ucs_status_t uct_component_query(uct_component_h component, uct_component_attr_t *attr)
{
    const ucs_status_t status = NEXT(uct_component_query)(component, attr);
    if (attr->field_mask & UCT_COMPONENT_ATTR_FIELD_NAME) {
        if (strcmp(attr->name, "cuda_cpy") == 0) {
            snprintf(attr->name, sizeof(attr->name), "hidden");
        } else if (strcmp(attr->name, "self") == 0 && getenv("NO_GPU_MODULE") == NULL) {
            snprintf(attr->name, sizeof(attr->name), "cuda_cpy");
        }
    }
    return status;
}

EXPORT ucs_status_t uct_md_query(uct_md_h md, uct_md_attr_t *attr)
{
    const ucs_status_t status = NEXT(uct_md_query)(md, attr);
    if (strcmp(attr->component_name, "self") == 0) {
        attr->cap.alloc_mem_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    } else {
        attr->cap.reg_mem_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    }
    return status;
}

EXPORT ucs_status_t uct_mem_alloc(size_t length, const uct_alloc_method_t *methods, unsigned count,
                                  const uct_mem_alloc_params_t *params,
                                  uct_allocated_memory_t *memory)
{
    if (!(params->field_mask & UCT_MEM_ALLOC_PARAM_FIELD_MEM_TYPE) ||
        params->mem_type != UCS_MEMORY_TYPE_CUDA) {
        return NEXT(uct_mem_alloc)(length, methods, count, params, memory);
    }
    if (!has_context) {
        return UCS_ERR_NO_DEVICE;
    }
    newest_allocation =
        mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *memory = (uct_allocated_memory_t){.address = newest_allocation, .length = length};
    return UCS_OK;
}

EXPORT ucs_status_t uct_md_mem_reg(uct_md_h md, void *address, size_t length, unsigned flags,
                                   uct_mem_h *memh_p)
{
    const ucs_status_t status = NEXT(uct_md_mem_reg)(md, address, length, flags, memh_p);
    if (address == newest_allocation && mprotect(address, length, PROT_NONE) != 0) {
        return UCS_ERR_IO_ERROR;
    }
    return status;
}
