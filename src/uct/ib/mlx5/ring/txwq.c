/* SPDX-License-Identifier: BSD-3-Clause */
/* The send ring's rare steps: set-up, wrap-around, and a doorbell for what was held back. */
#include "uct/ib/mlx5/ring/txwq.h"

void rcx_txwq_init(rcx_txwq_t *txwq, const rcx_txwq_memory_t *memory, rcx_doorbell_t *doorbell)
{
    *txwq = (rcx_txwq_t){
        .dbrec = (__be16 *)memory->dbrec + 1,
        .doorbell = doorbell,
        .qpn_word = rcx_qpn_word(memory->qpn),
        .bbs = memory->bbs,
        .count = memory->count,
    };
    *memory->dbrec = 0;
    rcx_txwq_seek(txwq, 0);
}

void rcx_txwq_place(rcx_txwq_t *txwq, const rcx_wqe_t *wqe, size_t bbs)
{
    for (size_t i = 0; i < bbs; i++)
        *(rcx_bb_t *)rcx_txwq_at(txwq, txwq->head + i) = ((const rcx_bb_t *)wqe)[i];
}

void rcx_txwq_read(const rcx_txwq_t *txwq, uint64_t position, rcx_wqe_t *wqe)
{
    size_t bbs = rcx_min(rcx_txwq_end_of(txwq, position) - position, RCX_WQE_MAX_BBS);

    memset(wqe, 0, sizeof(*wqe));
    for (size_t i = 0; i < bbs; i++)
        ((rcx_bb_t *)wqe)[i] = *(const rcx_bb_t *)rcx_txwq_at(txwq, position + i);
}

void rcx_txwq_ring(rcx_txwq_t *txwq, rcx_mmio_mode_t mode, uint64_t first, uint64_t last)
{
    const rcx_wqe_t *wqe = rcx_txwq_at(txwq, last);
    size_t bbs = txwq->head - last;
    rcx_wqe_t whole;

    rcx_txwq_publish(txwq, txwq->head);
    if (first != last) {
        rcx_doorbell_ring_plain(txwq->doorbell, mode, wqe);
        return;
    }
    if ((last & (txwq->count - 1)) + bbs > txwq->count) {
        rcx_txwq_read(txwq, last, &whole);
        wqe = &whole;
    }
    rcx_doorbell_ring(txwq->doorbell, mode, wqe, bbs, RCX_WQE_MAX_BBS);
}
