/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lock that costs its owner no locked instruction and no fence. The rare visitor from another
 * thread pays instead, with a system call that puts a barrier into every thread of the process.
 */
#ifndef RCX_BASE_BIASED_LOCK_H
#define RCX_BASE_BIASED_LOCK_H

#include "uct/abi/compiler.h"

#include <pthread.h>
#include <stdbool.h>

/* One that is all zero is free. */
typedef struct {
    bool owner_inside, visitor_inside;
    pthread_mutex_t visit;
} rcx_biased_lock_t;

/* Whether the kernel lets a visitor in. */
bool rcx_biased_lock_is_available(void);

/* The first call takes milliseconds, so it is left to the processes that need it. */
bool rcx_biased_prepare_visits(void);

/* The visitor's system call by itself, once visits are prepared. */
bool rcx_fence_all_threads(void);

/* For an owner that will see by some other word whether a visitor may have come. */
RCX_INLINE void rcx_biased_enter(rcx_biased_lock_t *lock)
{
    __atomic_store_n(&lock->owner_inside, true, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

RCX_INLINE void rcx_biased_unlock(rcx_biased_lock_t *lock)
{
    __atomic_store_n(&lock->owner_inside, false, __ATOMIC_RELEASE);
}

/* For the owner, who must unlock even if this fails. */
RCX_INLINE bool rcx_biased_trylock(rcx_biased_lock_t *lock)
{
    rcx_biased_enter(lock);
    return !__atomic_load_n(&lock->visitor_inside, __ATOMIC_ACQUIRE);
}

RCX_COLD void rcx_biased_wait_for_visitor(rcx_biased_lock_t *lock);

RCX_INLINE void rcx_biased_lock(rcx_biased_lock_t *lock)
{
    while (rcx_unlikely(!rcx_biased_trylock(lock)))
        rcx_biased_wait_for_visitor(lock);
}

/* False, at once, if the owner is inside. */
bool rcx_biased_begin_visit(rcx_biased_lock_t *lock);
void rcx_biased_end_visit(rcx_biased_lock_t *lock);

#endif
