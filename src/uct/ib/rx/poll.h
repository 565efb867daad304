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
    rcx_arrival_t message = rcx_rx_arrival(rx, cqe, rcx_cqe_length(cqe), 0);
    size_t id = rcx_am_header(message.data);
    ssize_t length = (ssize_t)message.length - RCX_AM_HEADER_SIZE;

    if (rcx_unlikely(id > RCX_AM_ID_MASK || length < 0))
        return false;
    if (rcx_unlikely(iface->am[id].call(iface->am[id].arg, message.data + RCX_AM_HEADER_SIZE,
                                        length, message.flags) == UCS_INPROGRESS) &&
        !rcx_cqe_has_data(cqe))
        rcx_rx_keep(rx, cqe, 0, RCX_AM_HEADER_SIZE);
    rcx_srq_release(&rx->srq.ring, rcx_cqe_counter(cqe));
    return true;
}

/*
 * Handles one burst, and returns the number of CQEs. Unless `plain`, each goes out of line, as it
 * must for a filter, counters or a trace. `iface` repeats rx's own, which saves a load.
 */
RCX_INLINE unsigned rcx_rx_poll(rcx_rx_t *rx, const rcx_uct_iface_t *iface, bool plain)
{
    rcx_cq_t *cq = &rx->cq.ring;
    rcx_cqe_t *first = rcx_cq_begin(cq);
    rcx_cqe_t *cqe = first;

    do {
        uint32_t state = rcx_cqe_state(cqe, cq->owner);

        if (rcx_likely(plain && rcx_cqe_state_is_usual(state))) {
            rcx_cq_accept(cq, cqe);
            if (rcx_likely(rcx_rx_deliver_plain_am(rx, iface, cqe)))
                continue;
        } else if (!rcx_cqe_state_is_ready(state)) {
            break;
        } else if (rcx_cq_is_stand_in(cq, cqe)) {
            return rcx_rx_poll_nested(rx);
        } else {
            rcx_cq_accept(cq, cqe);
        }
        rcx_rx_handle_cqe(rx, cqe);
    } while (rcx_cq_advance(cq, &cqe));

    /* The CQEs go back first: each entry that is posted may bring another. */
    rcx_cq_end(cq, cqe);
    rcx_rx_repost(rx);
    return rcx_cq_distance(cq, first, cqe);
}

#endif
