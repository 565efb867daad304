/* SPDX-License-Identifier: BSD-3-Clause */
/* The operand segments of plain and masked atomics. */
#ifndef RCX_RING_ATOMIC_WQE_H
#define RCX_RING_ATOMIC_WQE_H

#include "uct/ib/mlx5/ring/wqe.h"

/*
 * Every UCT atomic is one of two things. An addition drops the carry out of each bit in `mask`. A
 * swap stores the bits of `value` in `mask`, if the target equals `compare` in `compare_mask`.
 */
typedef struct {
    bool swaps;
    bool plain; /* all 64 bits alike: an atomic of the InfiniBand specification */
    uint64_t value, mask, compare, compare_mask;
} rcx_atomic_t;

/* Of the body: the remote address, the operands and the pointer to the reply. */
RCX_INLINE size_t rcx_atomic_segments(rcx_atomic_t atomic, size_t size)
{
    return atomic.swaps && !atomic.plain && size == 8 ? 4 : 3;
}

RCX_INLINE rcx_ctrl_t rcx_atomic_ctrl(rcx_atomic_t atomic, size_t size, uint8_t flags)
{
    enum {
        EXTENDED_4_BYTES = 8,
        EXTENDED_8_BYTES = 9
    };
    rcx_ctrl_t ctrl = {.flags = flags};

    if (atomic.plain) {
        ctrl.opcode = atomic.swaps ? MLX5_OPCODE_ATOMIC_CS : MLX5_OPCODE_ATOMIC_FA;
    } else {
        ctrl.opcode = atomic.swaps ? MLX5_OPCODE_ATOMIC_MASKED_CS : MLX5_OPCODE_ATOMIC_MASKED_FA;
        ctrl.modifier = size == 8 ? EXTENDED_8_BYTES : EXTENDED_4_BYTES;
    }
    return ctrl;
}

RCX_INLINE void rcx_segment_set_operands(rcx_segment_t *segment, rcx_atomic_t atomic, size_t size)
{
    uint64_t second = atomic.swaps ? atomic.compare : atomic.mask;

    if (size == 4) {
        __be32 *words = (__be32 *)segment;

        words[0] = htobe32((uint32_t)atomic.value);
        words[1] = htobe32((uint32_t)second);
        words[2] = atomic.swaps ? htobe32((uint32_t)atomic.mask) : 0;
        words[3] = htobe32((uint32_t)atomic.compare_mask);
        return;
    }

    __be64 *words = (__be64 *)segment;
    words[0] = htobe64(atomic.value);
    words[1] = htobe64(second);
    if (atomic.swaps && !atomic.plain) {
        words[2] = htobe64(atomic.mask);
        words[3] = htobe64(atomic.compare_mask);
    }
}

#endif
