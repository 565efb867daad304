/* SPDX-License-Identifier: BSD-3-Clause */
/* Host memory that `free` may release even while UCX's memory hooks replace the allocator. */
#ifndef RCX_ABI_HEAP_H
#define RCX_ABI_HEAP_H

#include "uct/abi/compiler.h"

#include <malloc.h>

/* Not aligned_alloc: the hooks miss it, and their `free` then aborts on what it returned. */
static inline void *rcx_allocate_cache_lines(size_t size)
{
    return memalign(RCX_CACHE_LINE, size);
}

#endif
