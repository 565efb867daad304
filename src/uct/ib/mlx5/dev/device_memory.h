/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory on the adapter, from which it sends without a read across the PCIe bus. */
#ifndef RCX_DEV_DEVICE_MEMORY_H
#define RCX_DEV_DEVICE_MEMORY_H

#include "uct/ib/mlx5/dev/caps.h"
#include "uct/ib/mlx5/ring/wqe.h"

typedef struct {
    struct ibv_dm *dm;
    struct ibv_mr *mr; /* addresses count from the start of the memory */
    volatile rcx_bb_t *bbs;
} rcx_device_memory_t;

ucs_status_t rcx_device_memory_create(rcx_device_memory_t *memory, struct ibv_pd *pd,
                                      const rcx_caps_t *caps, size_t size, rcx_fault_t *fault);
void rcx_device_memory_destroy(rcx_device_memory_t *memory);

/* The adapter takes aligned words only, so this writes whole WQEBBs, to beyond `length`. */
RCX_INLINE void rcx_device_memory_write(volatile rcx_bb_t *to, const rcx_bb_t *from, size_t length)
{
    for (size_t i = 0; i * sizeof(rcx_bb_t) < length; i++)
        rcx_copy_bb_to_mmio(to + i, from + i);
    rcx_end_mmio_copies();
}

#endif
