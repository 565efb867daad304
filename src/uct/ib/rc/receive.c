/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive CQEs that the progress loop does not handle itself. */
#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/rc/ep.h"
#include "uct/ib/rc/wire.h"

#include <stdarg.h>
#include <stdio.h>

void rcx_receive_drop(rcx_iface_t *iface, const rcx_cqe_t *cqe, const char *why, ...)
{
    const rcx_ep_t *ep = rcx_iface_find_ep(iface, rcx_cqe_qpn(cqe));
    char text[256];
    va_list arguments;

    va_start(arguments, why);
    vsnprintf(text, sizeof(text), why, arguments);
    va_end(arguments);
    ucs_error("rcx: %s: dropped a message from %s: %s (%s)", iface->port.name,
              ep != NULL ? rcx_address_text(&ep->peer).text : "a closed endpoint", text,
              rcx_describe_cqe(cqe).text);
}

void rcx_receive_keep(rcx_iface_t *iface, const rcx_cqe_t *cqe, uint32_t stride, size_t header_size)
{
    rcx_srq_t *srq = &iface->srq.ring;

    rcx_receive_pool_lend(&iface->receive_pool, rcx_srq_buffer(srq, rcx_cqe_counter(cqe), stride),
                          header_size);
    rcx_srq_replace_buffer(srq, rcx_cqe_counter(cqe), stride);
}

void rcx_receive_am(rcx_iface_t *iface, const rcx_cqe_t *cqe, rcx_arrival_t arrival)
{
    if (arrival.length < RCX_AM_HEADER_SIZE || arrival.data[0] != 0) {
        rcx_receive_drop(iface, cqe,
                         "it has no valid header; check that TM_ENABLE is the same on both sides");
        return;
    }

    uint8_t bits = arrival.data[1];
    if (bits > RCX_AM_ID_MASK) {
        rcx_ep_t *ep = rcx_iface_find_ep(iface, rcx_cqe_qpn(cqe));

        if (ep != NULL && !ep->retired)
            rcx_ep_take_flow_bits(ep, bits);
        if ((bits & RCX_FLOW_PURE_GRANT) == RCX_FLOW_PURE_GRANT)
            return;
    }

    const rcx_am_handler_t *handler = &iface->base.am[bits & RCX_AM_ID_MASK];
    if (handler->call(handler->arg, arrival.data + RCX_AM_HEADER_SIZE,
                      arrival.length - RCX_AM_HEADER_SIZE, arrival.flags) == UCS_INPROGRESS &&
        (arrival.flags & UCT_CB_PARAM_FLAG_DESC))
        rcx_receive_keep(iface, cqe, arrival.stride, RCX_AM_HEADER_SIZE);
}

void rcx_receive_notification(rcx_iface_t *iface, const rcx_cqe_t *cqe, uint32_t length)
{
    rcx_ep_t *ep = rcx_iface_find_ep(iface, rcx_cqe_qpn(cqe));

    if (iface->on_notify == NULL) {
        rcx_receive_drop(iface, cqe, "it is a notifying put, and no notify handler is set");
        return;
    }
    iface->on_notify(iface->on_notify_arg, ep != NULL && !ep->retired ? &ep->public_part : NULL,
                     be32toh(cqe->imm_inval_pkey), length);
}

void rcx_iface_refill_receives(rcx_iface_t *iface)
{
    if (rcx_srq_refill(&iface->srq.ring, rcx_cq_held(&iface->receive_cq.ring)))
        rcx_iface_drop_chore(iface, RCX_CHORE_REFILL_RECEIVES);
    else
        rcx_iface_add_chore(iface, RCX_CHORE_REFILL_RECEIVES);
}

void rcx_receive(rcx_iface_t *iface, rcx_cqe_t *cqe)
{
    switch (rcx_cqe_opcode(cqe)) {
    case MLX5_CQE_RESP_SEND:
    case MLX5_CQE_RESP_SEND_IMM:
    case MLX5_CQE_RESP_SEND_INV:
        rcx_receive_am(iface, cqe, rcx_arrival_of(iface, cqe, rcx_cqe_length(cqe), 0));
        break;
    case MLX5_CQE_RESP_WR_IMM:
        rcx_receive_notification(iface, cqe, rcx_cqe_length(cqe));
        break;
    case MLX5_CQE_RESP_ERR:
        rcx_receive_failed(iface, cqe);
        break;
    default:
        ucs_error("rcx: %s: unexpected CQE: %s", iface->port.name, rcx_describe_cqe(cqe).text);
        return;
    }
    rcx_srq_release(&iface->srq.ring, rcx_cqe_counter(cqe));
}
