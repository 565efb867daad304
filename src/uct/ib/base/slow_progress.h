/* SPDX-License-Identifier: BSD-3-Clause */
/* Work for progress beyond its two CQs. While there is none, one test skips it all. */
#ifndef RCX_BASE_SLOW_PROGRESS_H
#define RCX_BASE_SLOW_PROGRESS_H

#include "uct/abi/compiler.h"

#include <stdbool.h>

typedef enum {
    RCX_TASK_MORE_SEND_CQS = 1 << 0,
    RCX_TASK_REFILL_RECEIVES = 1 << 1,
    RCX_TASK_PENDING = 1 << 2,
    RCX_TASK_STRANDED_TAGS = 1 << 3,
    RCX_TASK_DEVICE_FAILED = 1 << 4,
    RCX_TASK_FAILING_EP = 1 << 5,
    RCX_TASK_RETIRED_EPS = 1 << 6,
    RCX_TASK_LEND_QUEUES = 1 << 7, /* a sender has begun to wait for a send queue */
    RCX_TASK_TIMERS = 1 << 8,      /* of the transport */
    RCX_TASK_SPEED_CHANGED = 1 << 9,
    RCX_TASK_END_BURST = 1 << 16 /* the worker's own, set by rcx_task_mark_burst */
} rcx_task_t;

/* Any thread may add a task. */
typedef union {
    uint32_t tasks;
    struct {
        uint16_t shared;
        uint16_t own; /* changes with every burst, so it must take no locked instruction */
    } halves;
} rcx_slow_progress_t;

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words and their halves are overlaid");

RCX_INLINE unsigned rcx_tasks(const rcx_slow_progress_t *slow)
{
    return __atomic_load_n(&slow->tasks, __ATOMIC_RELAXED);
}

RCX_INLINE bool rcx_has_tasks(const rcx_slow_progress_t *slow)
{
#ifdef __x86_64__
    bool has_any;

    /* The compiler never folds an atomic load into a comparison. */
    __asm__ volatile("cmpl $0, %1" : "=@ccne"(has_any) : "m"(slow->tasks));
    return has_any;
#else
    return rcx_tasks(slow) != 0;
#endif
}

static inline void rcx_task_add(rcx_slow_progress_t *slow, rcx_task_t task)
{
    if (!(rcx_tasks(slow) & task))
        __atomic_fetch_or(&slow->halves.shared, task, __ATOMIC_RELAXED);
}

static inline void rcx_task_drop(rcx_slow_progress_t *slow, rcx_task_t task)
{
    if (rcx_tasks(slow) & task)
        __atomic_fetch_and(&slow->halves.shared, ~task, __ATOMIC_RELAXED);
}

RCX_INLINE void rcx_task_mark_burst(rcx_slow_progress_t *slow, bool is_under_way)
{
    __atomic_store_n(&slow->halves.own, is_under_way, __ATOMIC_RELAXED);
}

#endif
