/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive CQEs that the polling loop does not handle itself. */
#include "uct/ib/rx/poll.h"

#include "uct/ib/mlx5/dev/describe.h"

#include <stdarg.h>
#include <stdio.h>

void rcx_rx_drop(rcx_rx_t *rx, const rcx_cqe_t *cqe, const char *why, ...)
{
    const rcx_address_t *peer = rx->calls->origin(rx, cqe).address;
    char text[256];
    va_list arguments;

    va_start(arguments, why);
    vsnprintf(text, sizeof(text), why, arguments);
    va_end(arguments);
    rx->counters.dropped++;
    ucs_error("rcx: %s: dropped a message from %s: %s (%s)", rcx_rx_name(rx),
              peer != NULL                           ? rcx_address_text(peer).text
              : rx->plan->service == RCX_SERVICE_DC  ? "a DC initiator"
              : rx->plan->service == RCX_SERVICE_XRC ? "an XRC initiator"
                                                     : "a closed endpoint",
              text, rcx_describe_cqe(cqe).text);
}

void rcx_rx_keep(rcx_rx_t *rx, const rcx_cqe_t *cqe, uint32_t stride, size_t header_size)
{
    rcx_srq_t *srq = &rx->srq.ring;

    rcx_receive_pool_lend(&rx->pool, rcx_srq_buffer(srq, rcx_cqe_counter(cqe), stride),
                          header_size);
    rcx_biased_lock(&rx->srq_lock);
    rcx_srq_replace_buffer(srq, rcx_cqe_counter(cqe), stride);
    rcx_biased_unlock(&rx->srq_lock);
}

/* They share a buffer, so no handler may keep one. */
RCX_INLINE void deliver_next_packed(rcx_rx_t *rx, const rcx_am_handler_t *handlers)
{
    rcx_packed_t message = rcx_pack_take(&rx->pack);

    handlers[message.id].call(handlers[message.id].arg, message.data, message.length, 0);
}

static RCX_NOINLINE void deliver_pack(rcx_rx_t *rx, const rcx_cqe_t *cqe, uint8_t *body,
                                      size_t length)
{
    const rcx_am_handler_t *handlers = rx->iface->am;

    if (!rcx_pack_is_whole(body, length)) {
        rcx_rx_drop(rx, cqe, "it is a pack whose messages do not add up to its %zu bytes", length);
        return;
    }
    rx->pack = (rcx_pack_reader_t){body, body + length};
    do
        deliver_next_packed(rx, handlers);
    while (rcx_pack_has_more(&rx->pack));
}

void rcx_rx_deliver_am(rcx_rx_t *rx, const rcx_cqe_t *cqe, rcx_arrival_t arrival)
{
    if (arrival.length < RCX_AM_HEADER_SIZE || arrival.data[0] != 0) {
        rcx_rx_drop(rx, cqe,
                    "it has no valid header; check that TM_ENABLE is the same on both sides");
        return;
    }

    uint8_t bits = arrival.data[1];
    if (bits == RCX_AM_PACK) {
        deliver_pack(rx, cqe, arrival.data + RCX_AM_HEADER_SIZE,
                     arrival.length - RCX_AM_HEADER_SIZE);
        return;
    }
    if (bits > RCX_AM_ID_MASK && rx->calls->take_fc_message != NULL) {
        rx->calls->take_fc_message(rx, cqe, arrival.data, arrival.length);
        return;
    }
    if (bits > RCX_AM_ID_MASK)
        rx->calls->take_fc_bits(rx, cqe, bits);
    if (rcx_fc_bits_are_pure(bits))
        return;

    const rcx_am_handler_t *handler = &rx->iface->am[bits & RCX_AM_ID_MASK];
    if (handler->call(handler->arg, arrival.data + RCX_AM_HEADER_SIZE,
                      arrival.length - RCX_AM_HEADER_SIZE, arrival.flags) == UCS_INPROGRESS &&
        (arrival.flags & UCT_CB_PARAM_FLAG_DESC))
        rcx_rx_keep(rx, cqe, arrival.stride, RCX_AM_HEADER_SIZE);
}

void rcx_rx_deliver_notification(rcx_rx_t *rx, const rcx_cqe_t *cqe, uint32_t length)
{
    if (rx->on_notify == NULL) {
        rcx_rx_drop(rx, cqe, "it is a notifying put, and no notify handler is set");
        return;
    }
    rx->on_notify(rx->on_notify_arg, rx->calls->origin(rx, cqe).handle,
                  be32toh(cqe->imm_inval_pkey), length);
}

static void observe(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    unsigned opcode = rcx_cqe_opcode(cqe);

    if (opcode >= MLX5_CQE_RESP_WR_IMM && opcode <= MLX5_CQE_RESP_SEND_INV) {
        rx->counters.messages++;
        rx->counters.bytes +=
            rx->filter != NULL ? rx->filter->bytes_of(rx->filter, cqe) : rcx_cqe_length(cqe);
    }
    if (rx->plan->trace)
        rcx_trace_cqe(rcx_rx_name(rx), cqe);
}

static void deliver(rcx_rx_t *rx, rcx_cqe_t *cqe)
{
    switch (rcx_cqe_opcode(cqe)) {
    case MLX5_CQE_RESP_SEND:
    case MLX5_CQE_RESP_SEND_IMM:
        rcx_rx_deliver_am(rx, cqe, rcx_rx_arrival(rx, cqe, rcx_cqe_length(cqe), 0));
        break;
    case MLX5_CQE_RESP_SEND_INV:
        rx->revoking = cqe;
        rcx_rx_deliver_am(rx, cqe, rcx_rx_arrival(rx, cqe, rcx_cqe_length(cqe), 0));
        rx->revoking = NULL;
        break;
    case MLX5_CQE_RESP_WR_IMM:
        rcx_rx_deliver_notification(rx, cqe, rcx_cqe_length(cqe));
        break;
    case MLX5_CQE_RESP_ERR:
        rx->calls->failed(rx, cqe);
        break;
    default:
        ucs_error("rcx: %s: unexpected CQE: %s", rcx_rx_name(rx), rcx_describe_cqe(cqe).text);
        return;
    }
    rcx_srq_release(&rx->srq.ring, rcx_cqe_counter(cqe));
}

/* A tag callback that calls progress may post receives without end, so the CQ must move on. */
static void filter_a_copy(rcx_rx_filter_t *filter, rcx_cqe_t *cqe)
{
    struct {
        rcx_bb_t data;
        rcx_cqe_t cqe;
    } copy;

    copy.cqe = *cqe;
    if (rcx_cqe_opcode(cqe) != MLX5_CQE_RESP_ERR && rcx_cqe_data(cqe) != (uint8_t *)cqe)
        memcpy(&copy.data, rcx_cqe_data(cqe), sizeof(copy.data));
    filter->handle(filter, &copy.cqe);
}

void rcx_rx_handle_cqe(rcx_rx_t *rx, rcx_cqe_t *cqe)
{
    if (rcx_unlikely(rx->plan->counters || rx->plan->trace))
        observe(rx, cqe);
    if (rx->filter != NULL)
        filter_a_copy(rx->filter, cqe);
    else
        deliver(rx, cqe);
}

/* The handler may still be reading a message that lies in its CQE, unless it has a copy. */
unsigned rcx_rx_poll_nested(rcx_rx_t *rx)
{
    rcx_cq_t *cq = &rx->cq.ring;

    if (rcx_pack_has_more(&rx->pack)) {
        deliver_next_packed(rx, rx->iface->am);
        return 1;
    }
    if (rx->filter != NULL)
        rcx_cq_release(cq, rcx_cq_taken(cq));
    rcx_rx_refill(rx);

    rcx_cqe_t *cqe = rcx_cq_take_nested(cq);
    if (cqe == NULL)
        return 0;

    const rcx_cqe_t *outer = rx->revoking;
    rx->revoking = NULL;
    rcx_rx_handle_cqe(rx, cqe);
    rx->revoking = outer;
    return 1;
}
