/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory on a GPU, from UCX's own memory domains, so that the commands need no GPU toolkit. */
#ifndef TOOLS_RCX_SUPPORT_GPU_H
#define TOOLS_RCX_SUPPORT_GPU_H

#include "tools/rcx/support/domain.h"

struct gpu {
    uct_md_h md;
    ucs_memory_type_t type;
};

/* Whether the adapter's domain can register the memory of some kind of GPU. */
bool gpu_is_reachable(const struct domain *domain);

/* Whether UCX has loaded a module for some kind of GPU. */
bool gpu_has_module(void);

/* Opens the first GPU whose memory the adapter can reach. Returns NULL, or why there is none. */
const char *gpu_open(struct gpu *gpu, const struct domain *domain);

/* The memory lasts as long as the process. The CPU cannot touch it. */
void *gpu_allocate(const struct gpu *gpu, size_t size);

#endif
