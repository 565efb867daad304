/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls the CQs. Plain messages and completions are handled in the loops, all else out of line. */
#include "uct/ib/rc/dispatch.h"
#include "uct/ib/rc/ep.h"
#include "uct/ib/rc/wire.h"

/* The first delivers active messages itself; the others leave each CQE to `receive`. */
typedef enum {
    PLAIN,
    TAGGED,
    OBSERVED
} style_t;

RCX_INLINE void complete(rcx_iface_t *iface, rcx_cqe_t *cqe)
{
    /* A destroyed endpoint stays in the table until its last CQE. */
    rcx_ep_t *ep = rcx_iface_find_ep(iface, rcx_cqe_qpn(cqe));
    uint64_t position = rcx_txwq_complete(&ep->txwq, rcx_cqe_counter(cqe));

    rcx_ep_complete_ops(ep, position, cqe, UCS_OK);
    if (rcx_unlikely(position >= ep->wake_at))
        rcx_ep_wake(ep);
}

/* A completion has called progress. Its own CQE has been read by then, so all can be released. */
static RCX_COLD unsigned reap_nested(rcx_iface_t *iface, rcx_cq_t *cq, bool observed)
{
    rcx_cq_release(cq, rcx_cq_taken(cq));

    rcx_cqe_t *cqe = rcx_cq_take_nested(cq);
    if (cqe == NULL)
        return 0;
    if (observed)
        rcx_observe_cqe(iface, cqe);
    if (rcx_cqe_opcode(cqe) == MLX5_CQE_REQ)
        complete(iface, cqe);
    else
        rcx_send_failed(iface, *cqe);
    return 1;
}

RCX_INLINE unsigned reap(rcx_iface_t *iface, rcx_send_cq_t *send_cq, bool observed)
{
    rcx_cq_t *cq = &send_cq->queue.ring;
    rcx_cqe_t *first = rcx_cq_begin(cq);
    rcx_cqe_t *cqe = first;

    do {
        uint32_t state = rcx_cqe_state(cqe, cq->owner);
        bool succeeded = rcx_cqe_state_is(state, MLX5_CQE_REQ);

        if (rcx_unlikely(!succeeded) && !rcx_cqe_state_is_ready(state))
            break;
        if (rcx_unlikely(!succeeded) && cqe == cq->next)
            return reap_nested(iface, cq, observed);
        rcx_order_owner_before_cqe();
        cq->current = cqe;
        if (observed)
            rcx_observe_cqe(iface, cqe);
        if (rcx_likely(succeeded))
            complete(iface, cqe);
        else
            rcx_send_failed(iface, *cqe);
    } while (rcx_cq_advance(cq, &cqe));

    rcx_cq_end(cq, cqe);
    return ((uintptr_t)cqe - (uintptr_t)first) >> cq->log_stride;
}

static RCX_NOINLINE unsigned reap_plain(rcx_iface_t *iface, rcx_send_cq_t *cq)
{
    return reap(iface, cq, false);
}

static RCX_NOINLINE unsigned reap_observed(rcx_iface_t *iface, rcx_send_cq_t *cq)
{
    return reap(iface, cq, true);
}

/* False if the message carries flow control or is malformed, and so is still to be handled. */
RCX_INLINE bool deliver_plain_am(rcx_iface_t *iface, rcx_cqe_t *cqe)
{
    rcx_srq_t *srq = &iface->srq.ring;
    rcx_arrival_t message = rcx_arrival_of(iface, cqe, rcx_cqe_length(cqe), 0);
    size_t id = rcx_am_header(message.data);
    ssize_t length = (ssize_t)message.length - RCX_AM_HEADER_SIZE;

    if (rcx_unlikely(id > RCX_AM_ID_MASK || length < 0))
        return false;

    const rcx_am_handler_t *handler = &iface->base.am[id];
    if (rcx_unlikely(handler->call(handler->arg, message.data + RCX_AM_HEADER_SIZE, length,
                                   message.flags) == UCS_INPROGRESS) &&
        !rcx_cqe_has_data(cqe))
        rcx_receive_keep(iface, cqe, 0, RCX_AM_HEADER_SIZE);
    rcx_srq_release(srq, rcx_cqe_counter(cqe));
    return true;
}

/*
 * A handler has called progress, and may still be reading a message that lies in its CQE. So the
 * CQEs stay ours until it returns. Tag callbacks work on copies, and need no such care.
 */
static RCX_COLD unsigned receive_nested(rcx_iface_t *iface, style_t style)
{
    rcx_cq_t *cq = &iface->receive_cq.ring;

    if (iface->plan.tags != 0)
        rcx_cq_release(cq, rcx_cq_taken(cq));
    rcx_iface_refill_receives(iface);

    rcx_cqe_t *cqe = rcx_cq_take_nested(cq);
    if (cqe == NULL)
        return 0;
    if (style == OBSERVED)
        rcx_observe_cqe(iface, cqe);
    iface->receive(iface, cqe);
    return 1;
}

RCX_INLINE unsigned receive(rcx_iface_t *iface, style_t style)
{
    rcx_cq_t *cq = &iface->receive_cq.ring;
    rcx_cqe_t *first = rcx_cq_begin(cq);
    rcx_cqe_t *cqe = first;

    do {
        uint32_t state = rcx_cqe_state(cqe, cq->owner);
        bool plain = style == PLAIN && rcx_cqe_state_is(state, MLX5_CQE_RESP_SEND);

        if (rcx_unlikely(!plain) && !rcx_cqe_state_is_ready(state))
            break;
        if (rcx_unlikely(!plain) && cqe == cq->next)
            return receive_nested(iface, style);
        rcx_order_owner_before_cqe();
        cq->current = cqe;
        if (style == OBSERVED)
            rcx_observe_cqe(iface, cqe);
        if (rcx_unlikely(!plain || !deliver_plain_am(iface, cqe)))
            iface->receive(iface, cqe);
    } while (rcx_cq_advance(cq, &cqe));

    /* The CQEs go back first: each entry that is posted may bring another. */
    rcx_cq_end(cq, cqe);
    if (rcx_unlikely(!rcx_srq_repost(&iface->srq.ring)))
        rcx_iface_add_chore(iface, RCX_CHORE_REFILL_RECEIVES);
    return ((uintptr_t)cqe - (uintptr_t)first) >> cq->log_stride;
}

static RCX_NOINLINE unsigned reap_and_do_chores(rcx_iface_t *iface)
{
    unsigned count = iface->reap(iface, &iface->send_cq);

    return rcx_iface_chores(iface) != 0 ? count + rcx_iface_do_chores(iface) : count;
}

RCX_INLINE unsigned after_receives(rcx_iface_t *iface)
{
    if (rcx_cq_is_ready(&iface->send_cq.queue.ring))
        return reap_and_do_chores(iface);
    return rcx_unlikely(rcx_iface_chores(iface) != 0) ? rcx_iface_do_chores(iface) : 0;
}

/* The outer function calls nothing unless there is work, so an idle poll saves no register. */
#define PROGRESS(name, style)                                                                      \
    static RCX_NOINLINE unsigned name##_busy(rcx_iface_t *iface)                                   \
    {                                                                                              \
        unsigned count = receive(iface, style);                                                    \
                                                                                                   \
        return count + after_receives(iface);                                                      \
    }                                                                                              \
                                                                                                   \
    static unsigned name(void *arg)                                                                \
    {                                                                                              \
        rcx_iface_t *iface = arg;                                                                  \
                                                                                                   \
        return rcx_cq_is_ready(&iface->receive_cq.ring) ? name##_busy(iface)                       \
                                                        : after_receives(iface);                   \
    }

PROGRESS(progress_plain, PLAIN)
PROGRESS(progress_tagged, TAGGED)
PROGRESS(progress_observed, OBSERVED)

void RCX_INSTALLER(progress)(rcx_iface_t *iface, rcx_pace_t pace)
{
    bool observed = pace == RCX_PACE_CAREFUL;

    iface->reap = observed ? reap_observed : reap_plain;
    iface->poll = observed                ? progress_observed
                  : iface->plan.tags != 0 ? progress_tagged
                                          : progress_plain;
}
