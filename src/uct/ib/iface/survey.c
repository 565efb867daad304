/* SPDX-License-Identifier: BSD-3-Clause */
/* Sums up an interface, and writes that on the board. */
#include "uct/ib/iface/survey.h"

#include "uct/ib/iface/iface.h"

#include <inttypes.h>

typedef struct {
    char text[sizeof(((rcx_board_slot_t *)NULL)->text)];
} page_t;

#define ADD(page, ...) rcx_append((page)->text, sizeof((page)->text), __VA_ARGS__)

static void add_number(page_t *page, const char *key, uint64_t value)
{
    ADD(page, "\t%s=%" PRIu64, key, value);
}

RCX_INLINE uint64_t cq_bytes(const rcx_cq_t *cq)
{
    return (uint64_t)cq->memory.count * cq->memory.entry_size;
}

RCX_INLINE uint64_t pinned_bytes(const rcx_iface_t *iface)
{
    const rcx_tx_t *tx = &iface->tx;
    const rcx_srq_t *srq = &iface->rx.srq.ring;
    uint64_t sum = tx->buffers.behind.pinned_bytes + tx->tag_buffers.behind.pinned_bytes +
                   tx->replies.behind.pinned_bytes + iface->rx.pool.behind.pinned_bytes +
                   iface->rx.pool.reserve.pinned_bytes + cq_bytes(&iface->rx.cq.ring) +
                   ((uint64_t)srq->memory.count << srq->log_entry_size) +
                   (uint64_t)iface->adapter.qps * iface->plan.ring_bbs * sizeof(rcx_bb_t);

    for (const rcx_send_cq_t *cq = &tx->cq; cq != NULL; cq = rcx_send_cq_next(cq))
        sum += cq_bytes(&cq->queue.ring);
    return sum;
}

/* In a burst, the ring shows a stand-in. */
RCX_INLINE uint32_t consumer_index(const rcx_cq_t *ring, bool *has_waiting)
{
    rcx_cq_t cq = *ring;

    if (rcx_cq_is_in_burst(&cq))
        cq.next = cq.current != NULL ? cq.current : cq.first;

    uint32_t index = rcx_cq_consumed(&cq);
    *has_waiting |= rcx_cq_was_written(&cq, index);
    return index;
}

static RCX_ONLOOKER void look_at_cqs(const rcx_iface_t *iface, rcx_history_t *own,
                                     rcx_survey_t *survey)
{
    bool has_waiting = false;
    uint32_t index = consumer_index(&iface->rx.cq.ring, &has_waiting);
    uint64_t activity = index;

    for (const rcx_send_cq_t *cq = &iface->tx.cq; cq != NULL; cq = rcx_send_cq_next(cq))
        activity += consumer_index(&cq->queue.ring, &has_waiting);
    survey->progress_has_stopped = has_waiting && activity == own->activity;
    own->activity = activity;

    /* A torn view may seem to have gone back. */
    if ((int32_t)(index - own->receive_index) > 0) {
        own->received += index - own->receive_index;
        own->receive_index = index;
    }
}

static void add_stuck_eps(page_t *page, const rcx_survey_t *survey)
{
    for (size_t i = 0; i < rcx_min(survey->stuck, RCX_STUCK_EPS_SHOWN); i++) {
        const rcx_stuck_ep_t *stuck = &survey->longest_stuck[i];

        ADD(page, "stuck\tendpoint=%p\tpeer=%.64s\tpeer_qp=0x%x\ton=%s", (void *)stuck->ep,
            rcx_address_text(&stuck->peer).text, stuck->peer_qpn, stuck->cause);
        add_number(page, "seconds", stuck->seconds);
        add_number(page, "in_flight", stuck->in_flight);
        add_number(page, "pending", stuck->pending);
        ADD(page, "\n");
    }
}

static RCX_ONLOOKER void take_survey(rcx_ticker_t *ticker, uint64_t number)
{
    rcx_iface_t *iface = rcx_container_of(ticker, rcx_iface_t, surveyor.ticker);
    rcx_history_t *last = &iface->surveyor.history;
    rcx_history_t now = *last;
    rcx_survey_t survey = {.tick = ++now.tick};
    const uint64_t *stalls = iface->proto.stalls;
    uint64_t settled = iface->tx.counters.posted;
    page_t page = {"interface"};

    (void)number;
    look_at_cqs(iface, &now, &survey);
    if (!iface->transport->survey(iface, &survey))
        return;
    now.posted = rcx_max(last->posted, settled + survey.unsettled);
    now.time = rcx_seconds();

    double elapsed = now.time - last->time;
    ADD(&page, "\tport=%s\ttransport=%s", iface->port.name, rcx_service_name(iface->plan.service));
    add_number(&page, "time_ms", (uint64_t)(now.time * 1e3));
    add_number(&page, "endpoints", survey.endpoints);
    add_number(&page, "posted", now.posted);
    add_number(&page, "posted_per_second",
               (uint64_t)((double)(now.posted - last->posted) / elapsed));
    add_number(&page, "received", now.received);
    add_number(&page, "received_per_second",
               (uint64_t)((double)(now.received - last->received) / elapsed));
    add_number(&page, "in_flight", survey.in_flight);
    add_number(&page, "pending", survey.pending);
    add_number(&page, "credit_stalls", stalls[RCX_STALL_CREDIT]);
    add_number(&page, "buffer_stalls", stalls[RCX_STALL_BUFFER]);
    add_number(&page, "queue_stalls", stalls[RCX_STALL_QUEUE]);
    add_number(&page, "errors", iface->failed_eps + iface->rx.counters.dropped);
    add_number(&page, "pinned_bytes", pinned_bytes(iface));
    add_number(&page, "progress_stopped", survey.progress_has_stopped);
    add_number(&page, "stuck_endpoints", survey.stuck);
    ADD(&page, "\n");
    add_stuck_eps(&page, &survey);
    rcx_board_write(iface->surveyor.place, page.text);
    *last = now;
}

void rcx_surveyor_start(rcx_iface_t *iface)
{
    rcx_surveyor_t *own = &iface->surveyor;

    own->place = rcx_board_take();
    if (own->place.slot == NULL)
        return;
    own->ticker.on_tick = take_survey;
    take_survey(&own->ticker, 0);
    /* If UCX has no timer, the monitor says so. */
    rcx_ticker_start(&own->ticker);
}

void rcx_surveyor_stop(rcx_iface_t *iface)
{
    rcx_ticker_stop(&iface->surveyor.ticker);
    rcx_board_give_back(iface->surveyor.place);
}
