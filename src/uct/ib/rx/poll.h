/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls the receive CQ. Plain active messages are delivered in the loop, all else out of line. */
#ifndef RCX_RX_POLL_H
#define RCX_RX_POLL_H

#include "uct/ib/rx/rx.h"

/* A received payload, in its buffer or in the CQE. */
typedef struct {
    uint8_t *data;
    uint32_t length;
    uint32_t stride;
    unsigned flags; /* UCT_CB_PARAM_FLAG_DESC if a handler may keep it */
} rcx_arrival_t;

RCX_INLINE rcx_arrival_t rcx_rx_arrival(rcx_rx_t *rx, rcx_cqe_t *cqe, uint32_t length,
                                        uint32_t stride)
{
    if (rcx_cqe_has_data(cqe))
        return (rcx_arrival_t){rcx_cqe_data(cqe), length, stride, 0};
    return (rcx_arrival_t){rcx_srq_buffer(&rx->srq.ring, rcx_cqe_counter(cqe), stride), length,
                           stride, UCT_CB_PARAM_FLAG_DESC};
}

/* For a filter. None of these releases the ring entry. */
void rcx_rx_deliver_am(rcx_rx_t *rx, const rcx_cqe_t *cqe, rcx_arrival_t arrival);
void rcx_rx_deliver_notification(rcx_rx_t *rx, const rcx_cqe_t *cqe, uint32_t length);
void rcx_rx_keep(rcx_rx_t *rx, const rcx_cqe_t *cqe, uint32_t stride, size_t header_size);
RCX_PRINTF(3) void rcx_rx_drop(rcx_rx_t *rx, const rcx_cqe_t *cqe, const char *why, ...);

/* Any CQE. */
void rcx_rx_handle_cqe(rcx_rx_t *rx, rcx_cqe_t *cqe);

/* For a handler that has called progress. */
RCX_COLD unsigned rcx_rx_poll_nested(rcx_rx_t *rx);

/* False if the message carries flow control or is malformed, and so is still to be handled. */
RCX_INLINE bool rcx_rx_deliver_plain_am(rcx_rx_t *rx, const rcx_uct_iface_t *iface, rcx_cqe_t *cqe)
{
    unsigned flags;
    uint8_t *message;

    if (rcx_cqe_has_data(cqe)) {
        message = rcx_cqe_data(cqe);
        flags = 0;
        __asm__ volatile("" : "+r"(flags));
    } else {
        message = rcx_srq_plain_buffer(&rx->srq.ring, rcx_cqe_counter_word(cqe));
        flags = UCT_CB_PARAM_FLAG_DESC;
        __asm__ volatile("" : "+r"(flags)); /* or both values are set on both ways */
    }

    size_t id = rcx_am_header(message);
    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return false;

    uint32_t length = rcx_cqe_length(cqe) - RCX_AM_HEADER_SIZE;
    if (rcx_unlikely((int32_t)length < 0))
        return false;
    if (rcx_unlikely(iface->am[id].call(iface->am[id].arg, message + RCX_AM_HEADER_SIZE, length,
                                        flags) == UCS_INPROGRESS) &&
        !rcx_cqe_has_data(cqe))
        rcx_rx_keep(rx, cqe, 0, RCX_AM_HEADER_SIZE);
    rcx_srq_release(&rx->srq.ring, rcx_cqe_counter_word(cqe));
    return true;
}

/* The loop of a burst that began at `first`, from `cqe` on. Returns the number of its CQEs. */
RCX_INLINE unsigned rcx_rx_poll_from(rcx_rx_t *rx, const rcx_uct_iface_t *iface, bool plain,
                                     rcx_cqe_t *first, rcx_cqe_t *cqe)
{
    rcx_cq_t *cq = &rx->cq.ring;

    for (; (uintptr_t)cqe < (uintptr_t)cq->limit; cqe = rcx_cq_after(cq, cqe)) {
        if (rcx_likely(plain && rcx_cqe_state_is_usual(rcx_cqe_state(cqe, cq->owner)))) {
            rcx_cq_accept(cq, cqe);
            if (rcx_likely(rcx_rx_deliver_plain_am(rx, iface, cqe)))
                continue;
        } else {
            __asm__("" : "+m"(cq->owner)); /* or the test above keeps it in a register */
            if (!rcx_cqe_state_is_ready(rcx_cqe_state(cqe, cq->owner)))
                break;
            rcx_cq_accept(cq, cqe);
        }
        rcx_rx_handle_cqe(rx, cqe);
    }
    __asm__("" : "+r"(cqe)); /* or each turn of the loop copies it for what follows */
    /* The CQEs go back first: each entry that is posted may bring another. */
    rcx_cq_end(cq, cqe);
    rcx_rx_repost(rx);
    return rcx_cq_distance(cq, first, cqe);
}

/* Handles one burst, with each CQE out of line, as it must be for a filter, counters or a trace. */
RCX_INLINE unsigned rcx_rx_poll_each(rcx_rx_t *rx)
{
    rcx_cq_t *cq = &rx->cq.ring;

    if (rcx_cq_is_in_burst(cq))
        return rcx_rx_poll_nested(rx);

    rcx_cqe_t *first = rcx_cq_begin(cq);
    return rcx_rx_poll_from(rx, NULL, false, first, first);
}

/*
 * Starts a burst with the next CQE, which must be ready and usual. True if that was all of it, as
 * it is wherever latency counts; else rcx_rx_poll_rest must follow. `iface` repeats rx's own, which
 * saves a load.
 */
RCX_INLINE bool rcx_rx_poll_first(rcx_rx_t *rx, const rcx_uct_iface_t *iface, rcx_cqe_t *first)
{
    rcx_cq_t *cq = &rx->cq.ring;

    rcx_cq_show_stand_in(cq);
    rcx_cq_accept(cq, first);
    if (rcx_unlikely(!rcx_rx_deliver_plain_am(rx, iface, first)))
        rcx_rx_handle_cqe(rx, first);
    if (rcx_unlikely(!rcx_cq_end_if_quiet(cq, rcx_cq_after(cq, first))))
        return false;
    rcx_rx_repost(rx);
    return true;
}

RCX_INLINE unsigned rcx_rx_poll_rest(rcx_rx_t *rx, const rcx_uct_iface_t *iface, rcx_cqe_t *first)
{
    rcx_cq_t *cq = &rx->cq.ring;

    /* A handler that has polled has ended the burst. */
    if (cq->resume == NULL)
        rcx_cq_limit_burst(cq, first);
    return rcx_rx_poll_from(rx, iface, true, first, rcx_cq_after(cq, first));
}

#endif
