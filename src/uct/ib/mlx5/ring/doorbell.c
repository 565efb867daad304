/* SPDX-License-Identifier: BSD-3-Clause */
/* The lock of db_lock mode. */
#include "uct/ib/mlx5/ring/doorbell.h"

#include <stdatomic.h>

enum {
    LOCKS = 16
};

/* Chosen by the register's address, so that all who share a register share a lock. */
static struct {
    _Alignas(RCX_CACHE_LINE) atomic_flag taken;
} locks[LOCKS];

void rcx_doorbell_write_head_locked(volatile rcx_bb_t *half, const rcx_wqe_t *wqe)
{
    atomic_flag *taken = &locks[(uintptr_t)half / RCX_BLUEFLAME_HALF / 2 % LOCKS].taken;

    while (atomic_flag_test_and_set_explicit(taken, memory_order_acquire))
        ;
    rcx_doorbell_write_head(half, wqe);
    atomic_flag_clear_explicit(taken, memory_order_release);
}
