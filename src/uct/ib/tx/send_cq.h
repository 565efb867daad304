/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Send CQs, and the reservations that keep them from overrunning.
 *
 * A QP that fails reports every request in flight, signalled or not, so each WQEBB in flight needs
 * a CQ entry. Every send queue reserves enough entries to keep going, and borrows more from a spare
 * share. No queue ever waits for another, and more queues bring more CQs.
 */
#ifndef RCX_TX_SEND_CQ_H
#define RCX_TX_SEND_CQ_H

#include "uct/ib/mlx5/dev/adapter.h"

/* A reservation is enough to signal once in so many WQEBBs. */
enum {
    RCX_RESERVED_SIGNAL_INTERVAL = 32
};

typedef struct rcx_send_cq {
    rcx_completion_queue_t queue;
    struct rcx_send_cq *next;
    int32_t spare;
    int32_t plenty;       /* above this, entries may also be borrowed to signal less often */
    uint32_t reservation; /* the entries in each */
    uint32_t free_reservations;
    uint8_t scatter;
} rcx_send_cq_t;

/* `max_bbs` is the size of the largest WQE. */
ucs_status_t rcx_send_cq_create(rcx_adapter_t *adapter, rcx_send_cq_t *cq,
                                const rcx_cq_spec_t *spec, uint8_t scatter, unsigned max_bbs,
                                rcx_fault_t *fault);

/* Destroys `first` and those that were added to it. */
void rcx_send_cq_destroy_all(rcx_adapter_t *adapter, rcx_send_cq_t *first);

/* NULL if no CQ has a reservation left. */
rcx_send_cq_t *rcx_send_cq_find_room(rcx_send_cq_t *first);

/* Adds a larger CQ after the last. Progress may be polling meanwhile. */
ucs_status_t rcx_send_cq_add(rcx_adapter_t *adapter, rcx_send_cq_t *first, rcx_send_cq_t **added,
                             rcx_fault_t *fault);

RCX_INLINE rcx_send_cq_t *rcx_send_cq_next(const rcx_send_cq_t *cq)
{
    return __atomic_load_n(&cq->next, __ATOMIC_ACQUIRE);
}

#endif
