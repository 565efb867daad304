/* SPDX-License-Identifier: BSD-3-Clause */
/* One thread for the process, which sees to what a program has left behind in a worker. */
#ifndef RCX_BASE_BACKSTOP_H
#define RCX_BASE_BACKSTOP_H

#include "uct/ib/base/list.h"

typedef struct rcx_backstop {
    uint64_t epoch; /* changes with each start and end of a wait, and is odd during one */

    double max_wait; /* seconds */
    /* Called from that thread, or at exit. False if it must be called again. */
    bool (*rescue)(struct rcx_backstop *backstop);

    uint64_t seen, rescued; /* epochs */
    double seen_at;
    ucs_list_link_t link;
} rcx_backstop_t;

/* Takes `max_wait` and `rescue`. Returns why there can be no backstop, or NULL. */
const char *rcx_backstop_join(rcx_backstop_t *backstop);
void rcx_backstop_leave(rcx_backstop_t *backstop);

extern bool rcx_backstop_sleeps __attribute__((visibility("hidden")));
RCX_COLD void rcx_backstop_wake(void);

/* The thread fences all others before it sleeps, so this needs no fence. */
RCX_INLINE void rcx_backstop_start_wait(rcx_backstop_t *backstop)
{
    __atomic_store_n(&backstop->epoch, (backstop->epoch + 1) | 1, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (rcx_unlikely(__atomic_load_n(&rcx_backstop_sleeps, __ATOMIC_RELAXED)))
        rcx_backstop_wake();
}

RCX_INLINE void rcx_backstop_end_wait(rcx_backstop_t *backstop)
{
    __atomic_store_n(&backstop->epoch, backstop->epoch + 1, __ATOMIC_RELAXED);
}

#endif
