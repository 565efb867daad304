/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls a send CQ. Plain completions are handled in the loop, all else out of line. */
#ifndef RCX_TX_POLL_H
#define RCX_TX_POLL_H

#include "uct/ib/tx/sq.h"

/* Any CQE but a plain completion, and any that is to be traced. */
void rcx_tx_handle_cqe(rcx_tx_t *tx, rcx_cqe_t *cqe);

/* For a completion that has called progress. */
RCX_COLD unsigned rcx_tx_poll_nested(rcx_tx_t *tx, rcx_cq_t *cq);

/* A queue stays in the table until its last CQE. */
RCX_INLINE void rcx_tx_complete(rcx_tx_t *tx, rcx_cqe_t *cqe)
{
    rcx_sq_t *sq = rcx_tx_sq_of(tx, cqe);
    uint64_t position = rcx_txwq_complete(&sq->txwq, rcx_cqe_counter(cqe));

    rcx_sq_complete_ops(sq, position, cqe, UCS_OK);
    if (rcx_unlikely(position >= sq->wake_at))
        rcx_sq_wake(sq);
}

/* Handles one burst, and returns the number of CQEs. Unless `plain`, each goes out of line. */
RCX_INLINE unsigned rcx_tx_poll(rcx_tx_t *tx, rcx_cq_t *cq, bool plain)
{
    rcx_cqe_t *first = rcx_cq_begin(cq);
    rcx_cqe_t *cqe = first;

    do {
        uint32_t state = rcx_cqe_state(cqe, cq->owner);

        if (rcx_likely(plain && rcx_cqe_state_is_usual(state))) {
            rcx_cq_accept(cq, cqe);
            rcx_tx_complete(tx, cqe);
        } else if (!rcx_cqe_state_is_ready(state)) {
            break;
        } else if (rcx_cq_is_stand_in(cq, cqe)) {
            return rcx_tx_poll_nested(tx, cq);
        } else {
            rcx_cq_accept(cq, cqe);
            rcx_tx_handle_cqe(tx, cqe);
        }
    } while (rcx_cq_advance(cq, &cqe));

    rcx_cq_end(cq, cqe);
    return rcx_cq_distance(cq, first, cqe);
}

#endif
