/* SPDX-License-Identifier: BSD-3-Clause */
/* The orderings that the adapter relies on. x86-64 keeps ordinary memory in order by itself. */
#ifndef RCX_RING_BARRIER_H
#define RCX_RING_BARRIER_H

#include "uct/abi/compiler.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the text of an asm statement takes none */
#if defined(__x86_64__)
#define RCX_BARRIER(x86_64, aarch64) __asm__ volatile(x86_64 ::: "memory")
#elif defined(__aarch64__)
#define RCX_BARRIER(x86_64, aarch64) __asm__ volatile(aarch64 ::: "memory")
#else
#error "rcx has barriers for x86-64 and AArch64 only"
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

/* An adapter that is already at work may fetch a WQE as soon as the doorbell record counts it. */
RCX_INLINE void rcx_order_wqe_before_record(void)
{
    RCX_BARRIER("", "dmb oshst");
}

/* A store to write-combining memory can overtake ordinary stores, even on x86-64. */
RCX_INLINE void rcx_order_record_before_mmio(void)
{
    RCX_BARRIER("sfence", "dmb oshst");
}

/* Empties this core's write-combining buffers, before a partial line waits or a thread moves. */
RCX_INLINE void rcx_flush_mmio(void)
{
    RCX_BARRIER("sfence", "dsb st");
}

/* A full line leaves an x86-64 core at once; AArch64 takes the hint (DGH) not to gather more. */
RCX_INLINE void rcx_hint_mmio_complete(void)
{
    RCX_BARRIER("", "hint #6");
}

/* The rest of a CQE, and the data that it announces, are valid only once its owner bit is. */
RCX_INLINE void rcx_order_owner_before_cqe(void)
{
    RCX_BARRIER("", "dmb oshld");
}

/* A doorbell record hands CQEs or receive buffers back, so our use of them must be over. */
RCX_INLINE void rcx_order_use_before_record(void)
{
    RCX_BARRIER("", "dmb osh");
}

#endif
