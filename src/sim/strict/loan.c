/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's watch over the send WQEs and payloads that a driver has lent to the adapter. */
/*
 * Silicon may read them at any time until the driver learns that it has. Waiting that long would
 * stall a peer that polls its memory. So the adapter reads early, and checks that it would have
 * found the same bytes at the last moment.
 */
#include "sim/strict/loan.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/strict/finding.h"

#include <stdlib.h>

#define UNWATCHED 0 /* no digest has this value */

struct loan {
    uint64_t wqe_digest;
    uint64_t payload_digest;
    uint8_t bbs;
    bool awaits_fence; /* until then, an earlier read may rightly fill the buffer */
};

struct loans {
    struct qp *dci; /* NULL unless these are an initiator's, and in `nic.dci_loans` */
    LIST_ENTRY(loans) in_dcis;
    uint16_t wqes_returned; /* counts of WQEBBs, which trail `tx.oldest` */
    uint16_t payloads_returned;
    uint16_t fetches; /* reads and atomics that are posted and not finished */
    uint16_t fetches_before_fence;
    struct loan by_first_bb[];
};

static struct loan *loan_at(const struct qp *qp, uint16_t index)
{
    return &qp->sq.loans->by_first_bb[index % (1U << qp->sq.log_size)];
}

static uint64_t digest_wqe(const struct wqe *wqe)
{
    return strict_digest(0, wqe->segments,
                         MIN(wqe->num_segments * SEGMENT_SIZE, wqe->bbs * WQEBB_SIZE));
}

static uint64_t digest_payload(const struct qp *qp, const struct wqe *wqe)
{
    static uint8_t chunk[64 << 10];
    uint64_t dm_reads = counter_read(COUNTER_dm_reads);
    uint64_t digest = UNWATCHED;

    if (!sim_options.check_buffers || (wqe->kind != WQE_SEND && wqe->kind != WQE_WRITE))
        return UNWATCHED;
    for (uint32_t at = 0; at < wqe->length; at += sizeof(chunk)) {
        uint32_t size = MIN(sizeof(chunk), wqe->length - at);

        digest =
            wqe_gather(qp, wqe, at, chunk, size) ? strict_digest(digest, chunk, size) : UNWATCHED;
        if (digest == UNWATCHED)
            break;
    }
    /* Watching is not the adapter's work. */
    counter_add(COUNTER_dm_reads, (int64_t)(dm_reads - counter_read(COUNTER_dm_reads)));
    return digest;
}

static void open_loan(const struct qp *qp, const struct wqe *wqe)
{
    struct loans *loans = qp->sq.loans;

    if (wqe_is_fenced(wqe))
        loans->fetches_before_fence = loans->fetches;
    *loan_at(qp, wqe->index) = (struct loan){
        .wqe_digest = digest_wqe(wqe),
        .payload_digest = loans->fetches_before_fence ? UNWATCHED : digest_payload(qp, wqe),
        .bbs = wqe->bbs,
        .awaits_fence = loans->fetches_before_fence > 0,
    };
    loans->fetches += wqe_fetches(wqe);
}

void loans_open(struct qp *qp, uint16_t first)
{
    const unsigned size = 1U << qp->sq.log_size;
    struct wqe wqe;
    uint16_t lent;

    if (!qp->sq.loans) {
        qp->sq.loans = calloc(1, sizeof(struct loans) + size * sizeof(struct loan));
        if (qp->sq.loans && (qp->ops->type == QP_DCI || qp->ops->type == QP_XRC_INITIATOR)) {
            qp->sq.loans->dci = qp;
            LIST_INSERT_HEAD(&nic.dci_loans, qp->sq.loans, in_dcis);
        }
        loans_cancel(qp);
    }
    if (!qp->sq.loans)
        return;
    lent = qp->tx.posted - qp->sq.loans->wqes_returned;
    if (lent > size) {
        strict_violation("send ring overrun: QP 0x%x has %u blocks in a ring of %u whose "
                         "completions the driver has not seen",
                         qp->number, lent, size);
        loans_cancel(qp);
    }
    for (uint16_t index = first; index != qp->tx.posted; index += wqe.bbs) {
        wqe_fetch(qp, index, &wqe);
        open_loan(qp, &wqe);
    }
}

void loan_start(struct qp *qp, const struct wqe *wqe)
{
    if (qp->sq.loans && loan_at(qp, wqe->index)->awaits_fence)
        loan_at(qp, wqe->index)->payload_digest = digest_payload(qp, wqe);
}

/* Each loan is reported once. */
static void check(const struct qp *qp, const struct wqe *wqe)
{
    struct loan *loan = loan_at(qp, wqe->index);

    if (loan->wqe_digest != UNWATCHED && loan->wqe_digest != digest_wqe(wqe))
        strict_violation("WQE changed while the adapter owned it: QP 0x%x, WQE %u", qp->number,
                         wqe->index);
    else if (loan->payload_digest != UNWATCHED && loan->payload_digest != digest_payload(qp, wqe))
        strict_violation("buffer changed while the adapter owned it: QP 0x%x, WQE %u, %u bytes",
                         qp->number, wqe->index, wqe->length);
    else
        return;
    loan->wqe_digest = loan->payload_digest = UNWATCHED;
}

void loan_finish(struct qp *qp, const struct wqe *wqe)
{
    struct loans *loans = qp->sq.loans;

    if (!loans)
        return;
    check(qp, wqe);
    loan_at(qp, wqe->index)->bbs = wqe->bbs;
    if (wqe_fetches(wqe)) {
        loans->fetches -= loans->fetches > 0;
        loans->fetches_before_fence -= loans->fetches_before_fence > 0;
    }
}

static bool is_before(uint16_t index, uint16_t end)
{
    return index != end && (uint16_t)(end - index) <= 1U << LOG_MAX_SEND_BBS;
}

/* Checks the loans up to `end` for the last time, and moves `next` there. */
static void close_until(const struct qp *qp, uint16_t *next, uint16_t end)
{
    struct wqe wqe;

    for (; is_before(*next, end); *next += loan_at(qp, *next)->bbs) {
        wqe_fetch(qp, *next, &wqe);
        check(qp, &wqe);
        loan_at(qp, *next)->payload_digest = UNWATCHED;
    }
}

void loans_return(struct qp *qp, uint16_t end)
{
    struct loans *loans = qp->sq.loans;

    /* A cancellation may have come between the CQE and its reading. */
    if (!loans ||
        (uint16_t)(qp->tx.oldest - end) > (uint16_t)(qp->tx.oldest - loans->wqes_returned))
        return;
    close_until(qp, &loans->wqes_returned, end);
    if (is_before(loans->payloads_returned, end))
        loans->payloads_returned = end;
}

void loans_return_payloads(struct qp *qp)
{
    struct loans *loans;

    if (qp->sq.loans)
        close_until(qp, &qp->sq.loans->payloads_returned, qp->tx.oldest);
    /* On DC and XRC an answer comes to a target, and nothing says to which initiator's request. */
    if (qp->ops->type == QP_DCT || qp->ops->type == QP_XRC_TARGET)
        LIST_FOREACH(loans, &nic.dci_loans, in_dcis)
            close_until(loans->dci, &loans->payloads_returned, loans->dci->tx.oldest);
}

void loans_cancel(struct qp *qp)
{
    struct loans *loans = qp->sq.loans;

    if (!loans)
        return;
    loans->wqes_returned = loans->payloads_returned = qp->tx.oldest;
    loans->fetches = loans->fetches_before_fence = 0;
}

void loans_free(struct qp *qp)
{
    if (qp->sq.loans && qp->sq.loans->dci)
        LIST_REMOVE(qp->sq.loans, in_dcis);
    free(qp->sq.loans);
}
