/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory on a GPU, from UCX's own memory domains. */
#include "tools/rcx/support/gpu.h"

#include "tools/rcx/support/component.h"
#include "tools/rcx/support/outcome.h"

#include <dlfcn.h>
#include <stdlib.h>

/* UCX allocates in the caller's CUDA context, and makes none. These are the driver's calls. */
static bool enter_cuda_context(void)
{
    dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
    int (*init)(unsigned) = dlsym(RTLD_DEFAULT, "cuInit");
    int (*get_device)(int *, int) = dlsym(RTLD_DEFAULT, "cuDeviceGet");
    int (*retain_context)(void **, int) = dlsym(RTLD_DEFAULT, "cuDevicePrimaryCtxRetain");
    int (*set_context)(void *) = dlsym(RTLD_DEFAULT, "cuCtxSetCurrent");

    int device;
    void *context;
    return init != NULL && get_device != NULL && retain_context != NULL && set_context != NULL &&
           init(0) == 0 && get_device(&device, 0) == 0 && retain_context(&context, device) == 0 &&
           set_context(context) == 0;
}

static const struct kind {
    ucs_memory_type_t type;
    const char *component;
    bool (*prepare)(void); /* optional */
} kinds[] = {
    {UCS_MEMORY_TYPE_CUDA, "cuda_cpy", enter_cuda_context},
    {UCS_MEMORY_TYPE_ROCM, "rocm_cpy", NULL},
};

static uct_md_attr_t query(uct_md_h md)
{
    uct_md_attr_t attr;
    require(uct_md_query(md, &attr), "query a memory domain");
    return attr;
}

static bool can_register(const struct domain *domain, const struct kind *kind)
{
    return query(domain->md).cap.reg_mem_types & UCS_BIT(kind->type);
}

bool gpu_is_reachable(const struct domain *domain)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (can_register(domain, kind)) {
            return true;
        }
    }
    return false;
}

bool gpu_has_module(void)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (component_find(kind->component) != NULL) {
            return true;
        }
    }
    return false;
}

static bool open_kind(struct gpu *gpu, const struct kind *kind)
{
    uct_component_h component = component_find(kind->component);
    if (component == NULL || (kind->prepare != NULL && !kind->prepare())) {
        return false;
    }
    struct domain_names names = component_list_domains(component);
    const bool is_open =
        names.count > 0 && component_open_domain(component, names.items[0].md_name, &gpu->md);
    free(names.items);
    gpu->type = kind->type;
    return is_open && (query(gpu->md).cap.alloc_mem_types & UCS_BIT(kind->type));
}

const char *gpu_open(struct gpu *gpu, const struct domain *domain)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (can_register(domain, kind) && open_kind(gpu, kind)) {
            return NULL;
        }
    }
    return gpu_is_reachable(domain) ? "no GPU is visible, or this UCX cannot allocate on one"
                                    : "there is no GPU whose memory the adapter can reach";
}

void *gpu_allocate(const struct gpu *gpu, size_t size)
{
    uct_md_h md = gpu->md;
    const uct_mem_alloc_params_t params = {
        .field_mask = UCT_MEM_ALLOC_PARAM_FIELD_FLAGS | UCT_MEM_ALLOC_PARAM_FIELD_MEM_TYPE |
                      UCT_MEM_ALLOC_PARAM_FIELD_MDS | UCT_MEM_ALLOC_PARAM_FIELD_NAME,
        .flags = UCT_MD_MEM_ACCESS_ALL,
        .mem_type = gpu->type,
        .mds = {.mds = &md, .count = 1},
        .name = "rcx",
    };
    uct_allocated_memory_t memory[2]; /* a newer UCX has a longer one */
    require(uct_mem_alloc(size, &(uct_alloc_method_t){UCT_ALLOC_METHOD_MD}, 1, &params, memory),
            "allocate memory on the GPU");
    return memory->address;
}
