/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Send CQs, and the credits that keep them from overrunning.
 *
 * A QP that fails reports every request in flight, signalled or not, so each block in flight needs
 * a CQ entry. Every endpoint owns enough entries to keep going, and borrows more from a spare
 * share. No endpoint ever waits for another, and more endpoints bring more CQs.
 */
#ifndef RCX_RC_SEND_CQ_H
#define RCX_RC_SEND_CQ_H

#include "uct/ib/mlx5/dev/adapter.h"

enum {
    RCX_OWN_SIGNAL_INTERVAL = 32,
    RCX_OWN_CQ_CREDITS = RCX_OWN_SIGNAL_INTERVAL + RCX_WQE_MAX_BLOCKS
};

typedef struct rcx_send_cq {
    rcx_completion_queue_t queue;
    struct rcx_send_cq *next;
    int32_t spare;
    int32_t plenty;      /* above this, credits may also be borrowed to signal less often */
    uint32_t free_seats; /* for endpoints */
    uint8_t scatter;
    bool fresh; /* added, and not yet given an endpoint */
} rcx_send_cq_t;

ucs_status_t rcx_send_cq_create(rcx_adapter_t *adapter, rcx_send_cq_t *cq,
                                const rcx_cq_spec_t *spec, uint8_t scatter, rcx_fault_t *fault);

/* Destroys `first` and those that were added to it. */
void rcx_send_cq_destroy_all(rcx_adapter_t *adapter, rcx_send_cq_t *first);

/* Finds or adds a CQ with room for another endpoint. Progress may be polling meanwhile. */
ucs_status_t rcx_send_cq_take_seat(rcx_adapter_t *adapter, rcx_send_cq_t *first,
                                   rcx_send_cq_t **seated, rcx_fault_t *fault);

RCX_INLINE rcx_send_cq_t *rcx_send_cq_next(const rcx_send_cq_t *cq)
{
    return __atomic_load_n(&cq->next, __ATOMIC_ACQUIRE);
}

#endif
