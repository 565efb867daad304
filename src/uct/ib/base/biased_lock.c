/* SPDX-License-Identifier: BSD-3-Clause */
/* The visitor's side of Dekker's algorithm. */
#include "uct/ib/base/biased_lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

static long membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0);
}

bool rcx_biased_lock_is_available(void)
{
    long commands = membarrier(MEMBARRIER_CMD_QUERY);

    return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void rcx_biased_wait_for_visitor(rcx_biased_lock_t *lock)
{
    pthread_mutex_lock(&lock->visit);
    pthread_mutex_unlock(&lock->visit);
}

bool rcx_biased_prepare_visits(void)
{
    return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0;
}

bool rcx_fence_all_threads(void)
{
    return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
}

bool rcx_biased_begin_visit(rcx_biased_lock_t *lock)
{
    if (!rcx_biased_prepare_visits())
        return false;

    pthread_mutex_lock(&lock->visit);
    __atomic_store_n(&lock->visitor_inside, true, __ATOMIC_RELAXED);
    if (rcx_fence_all_threads() && !__atomic_load_n(&lock->owner_inside, __ATOMIC_ACQUIRE))
        return true;
    rcx_biased_end_visit(lock);
    return false;
}

void rcx_biased_end_visit(rcx_biased_lock_t *lock)
{
    __atomic_store_n(&lock->visitor_inside, false, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock->visit);
}
