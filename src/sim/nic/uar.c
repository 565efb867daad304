/* SPDX-License-Identifier: BSD-3-Clause */
/* UAR pages: the registers through which drivers ring the adapter. */
/*
 * A store to a page raises no event, so the adapter polls the first word of each register and
 * clears it. Stores that come between two polls merge, and the records tell which QPs were meant.
 */
#include "sim/nic/uar.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/nic/qp.h"

#include <stdlib.h>

void uar_start(struct uar *uar)
{
    LIST_INSERT_HEAD(&nic.uars, uar, in_nic);
    count(COUNTER_live_uars);
}

void uar_stop(struct uar *uar)
{
    LIST_REMOVE(uar, in_nic);
    free(uar->senders);
    counter_add(COUNTER_live_uars, -1);
}

bool uar_attach(struct qp *qp)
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
    uar->senders[qp->index_in_uar] = (struct uar_sender){.record = qp->sq.record, .qp = qp};
    return true;
}

void uar_detach(struct qp *qp)
{
    struct uar_sender *sender = &qp->uar->senders[qp->index_in_uar];

    *sender = qp->uar->senders[--qp->uar->num_senders];
    sender->qp->index_in_uar = qp->index_in_uar;
}

void uar_rewind(struct qp *qp)
{
    qp->uar->senders[qp->index_in_uar].seen = 0;
}

void uar_take_armings(struct uar *uar)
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
    for (unsigned at = sizeof(uint64_t); at < RING_BLOCK; at += sizeof(uint64_t))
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
        uar_take_armings(uar);
    for (size_t half = 0; half < UAR_HALVES; half++)
        rung |= take_doorbell(uar->page + UAR_FIRST_HALF + half * UAR_HALF_SIZE);

    for (unsigned i = 0; rung && i < uar->num_senders; i++) {
        struct uar_sender *sender = &uar->senders[i];
        __be32 record = __atomic_load_n(sender->record, __ATOMIC_ACQUIRE);

        if (record != sender->seen) {
            sender->seen = record;
            qp_ring(sender->qp, be32toh(record));
        }
    }
    return armed || rung;
}

bool uar_poll_all(void)
{
    bool active = false;
    struct uar *uar;

    LIST_FOREACH(uar, &nic.uars, in_nic)
        active |= poll_page(uar);
    return active;
}
