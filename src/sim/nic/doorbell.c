/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out which QPs and CQs a driver has rung the doorbell for. */
/*
 * A store to a page raises no event, so the adapter polls the first word of each register and
 * clears it. Stores that come between two polls merge, and the dbrecs tell which QPs were meant.
 */
#include "sim/nic/doorbell.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"

#include <stdlib.h>

bool doorbell_attach(struct qp *qp)
{
    struct uar *uar = qp->uar;

    if (uar->num_senders == uar->capacity) {
        unsigned capacity = MAX(2 * uar->capacity, 16);
        struct uar_sender *senders = realloc(uar->senders, capacity * sizeof(*senders));

        if (!senders)
            return false;
        uar->senders = senders;
        uar->capacity = capacity;
    }
    qp->index_in_uar = uar->num_senders++;
    uar->senders[qp->index_in_uar] = (struct uar_sender){.dbrec = qp->sq.dbrec, .qp = qp};
    return true;
}

void doorbell_detach(struct qp *qp)
{
    struct uar_sender *sender = &qp->uar->senders[qp->index_in_uar];

    *sender = qp->uar->senders[--qp->uar->num_senders];
    sender->qp->index_in_uar = qp->index_in_uar;
}

void doorbell_rewind(struct qp *qp)
{
    qp->uar->senders[qp->index_in_uar].seen = 0;
}

void doorbell_take_armings(struct uar *uar)
{
    struct cq *cq;

    LIST_FOREACH(cq, &uar->cqs, in_uar)
        cq_take_arming(cq);
}

static bool take_word(uint8_t *address)
{
    uint64_t *word = (uint64_t *)address;

    return __atomic_load_n(word, __ATOMIC_RELAXED) &&
           __atomic_exchange_n(word, 0, __ATOMIC_ACQUIRE);
}

static bool take_doorbell(uint8_t *half)
{
    bool has_more = false;

    if (!take_word(half))
        return false;
    for (unsigned at = sizeof(uint64_t); at < WQEBB_SIZE; at += sizeof(uint64_t))
        has_more |= take_word(half + at);
    count(COUNTER_doorbells);
    counter_add(COUNTER_blueflame_writes, has_more);
    return true;
}

static bool poll_page(struct uar *uar)
{
    bool armed = take_word(uar->page + MLX5_CQ_DOORBELL);
    bool rung = false;

    if (armed)
        doorbell_take_armings(uar);
    for (size_t half = 0; half < UAR_HALVES; half++)
        rung |= take_doorbell(uar->page + UAR_FIRST_HALF + half * UAR_HALF_SIZE);

    for (unsigned i = 0; rung && i < uar->num_senders; i++) {
        struct uar_sender *sender = &uar->senders[i];
        uint32_t dbrec = dma_read_dbrec(sender->dbrec);

        if (dbrec != sender->seen) {
            sender->seen = dbrec;
            qp_ring(sender->qp, dbrec);
        }
    }
    return armed || rung;
}

bool doorbell_poll_all(void)
{
    bool active = false;
    struct uar *uar;

    LIST_FOREACH(uar, &nic.uars, in_nic)
        active |= poll_page(uar);
    return active;
}
