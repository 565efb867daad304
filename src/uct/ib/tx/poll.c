/* SPDX-License-Identifier: BSD-3-Clause */
/* The send CQEs that the polling loop does not handle itself. */
#include "uct/ib/tx/poll.h"

#include "uct/ib/mlx5/dev/describe.h"

/* By value, since a callback that calls progress lets the adapter reuse the entry. */
static void handle_error(rcx_tx_t *tx, rcx_cqe_t cqe)
{
    rcx_sq_t *sq = rcx_tx_find_sq(tx, rcx_cqe_qpn(&cqe));

    if (sq == NULL || rcx_cqe_opcode(&cqe) != MLX5_CQE_REQ_ERR) {
        ucs_error("rcx: %s: unexpected CQE: %s", rcx_tx_name(tx), rcx_describe_cqe(&cqe).text);
        return;
    }

    uint64_t position = rcx_txwq_complete(&sq->txwq, rcx_cqe_counter(&cqe));
    tx->calls->failed(sq, &cqe, position);
    if (position >= sq->wake_at)
        rcx_sq_wake(sq);
}

void rcx_tx_handle_cqe(rcx_tx_t *tx, rcx_cqe_t *cqe)
{
    if (tx->plan->trace)
        rcx_trace_cqe(rcx_tx_name(tx), cqe);
    if (rcx_cqe_opcode(cqe) == MLX5_CQE_REQ)
        rcx_tx_complete(tx, cqe);
    else
        handle_error(tx, *cqe);
}

/* The completion's own CQE has been read by now, so all that were taken can be released. */
unsigned rcx_tx_poll_nested(rcx_tx_t *tx, rcx_cq_t *cq)
{
    rcx_cq_release(cq, rcx_cq_taken(cq));

    rcx_cqe_t *cqe = rcx_cq_take_nested(cq);
    if (cqe == NULL)
        return 0;
    rcx_tx_handle_cqe(tx, cqe);
    return 1;
}
