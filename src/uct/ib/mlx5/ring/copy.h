/* SPDX-License-Identifier: BSD-3-Clause */
/* Short copies into a WQE, and WQEBB copies to the adapter, at the widest vector of this build. */
#ifndef RCX_RING_COPY_H
#define RCX_RING_COPY_H

#include "uct/abi/compiler.h"

#include <string.h>

/* The compiler lowers these to AVX2, SSE2 or NEON registers. */
#ifdef __AVX2__
typedef uint64_t rcx_vector_t __attribute__((vector_size(32), may_alias));
#else
typedef uint64_t rcx_vector_t __attribute__((vector_size(16), may_alias));
#endif

/* The unit of a send ring, and of write combining. */
typedef struct __attribute__((aligned(64))) {
    rcx_vector_t vectors[64 / sizeof(rcx_vector_t)];
} rcx_bb_t;

/* Whole aligned vectors in rising order: memcpy may store a byte twice, which MMIO forbids. */
RCX_INLINE void rcx_copy_bb_to_mmio(volatile rcx_bb_t *to, const rcx_bb_t *from)
{
#ifdef __aarch64__
    /* Some of these cores combine the writes of one instruction only. */
    __asm__ volatile("ld1 {v16.16b-v19.16b}, %1\n\tst1 {v16.16b-v19.16b}, %0"
                     : "=Q"(*to)
                     : "Q"(*from)
                     : "v16", "v17", "v18", "v19");
#elif defined(__AVX2__)
    /* In C, the vectors would make every caller align its stack. rcx_end_mmio_copies must follow.
     */
    __asm__ volatile("vmovdqa (%3), %%ymm0\n\tvmovdqa %%ymm0, (%1)\n\t"
                     "vmovdqa 32(%3), %%ymm1\n\tvmovdqa %%ymm1, 32(%1)"
                     : "=m"(*(volatile uint8_t(*)[sizeof(*to)])to)
                     : "r"(to), "m"(*(const uint8_t(*)[sizeof(*from)])from), "r"(from)
                     : "xmm0", "xmm1");
#else
#pragma GCC unroll 4
    for (size_t i = 0; i < RCX_COUNT_OF(from->vectors); i++)
        to->vectors[i] = from->vectors[i];
#endif
}

/* The compiler does not see that those have used the upper halves, which slow SSE code down. */
RCX_INLINE void rcx_end_mmio_copies(void)
{
#ifdef __AVX2__
    int unused; /* without an output, GCC adds a second one */

    __asm__ volatile("vzeroupper"
                     : "=r"(unused)
                     :
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#endif
}

/* Covers any length from `width` to twice that with two moves, which may overlap. */
RCX_INLINE void rcx_copy_ends(uint8_t *to, const uint8_t *from, size_t length, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + length - width, from + length - width, width);
}

RCX_INLINE void rcx_copy_vector(uint8_t *to, const uint8_t *from)
{
    rcx_vector_t vector;

    memcpy(&vector, from, sizeof(vector));
    memcpy(to, &vector, sizeof(vector));
}

/* Touches no byte outside either range, and makes no call. */
RCX_INLINE void rcx_copy_short(uint8_t *to, const void *source, size_t length)
{
    const uint8_t *from = (const uint8_t *)source;

    /* A word or two is what latency-bound programs send. */
    if (__builtin_constant_p(length) && length == 8) {
        memcpy(to, from, 8);
    } else if (rcx_likely(length - 8 <= 8)) {
        rcx_copy_ends(to, from, length, 8);
    } else if (length < 8) {
        if (length >= 4) {
            rcx_copy_ends(to, from, length, 4);
        } else if (length != 0) {
            rcx_copy_ends(to, from, length, 1);
            to[length / 2] = from[length / 2];
        }
    } else if (length <= 32) {
        rcx_copy_ends(to, from, length, 16);
    } else {
        size_t last = length - sizeof(rcx_vector_t);

        for (size_t done = 0; done < last; done += sizeof(rcx_vector_t)) {
            rcx_copy_vector(to + done, from + done);
            __asm__("" : "+r"(done)); /* or the compiler turns the loop into a call of memcpy */
        }
        rcx_copy_vector(to + last, from + last);
    }
}

#endif
