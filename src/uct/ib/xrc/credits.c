/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A sender asks when it spends the last credit that it knows of. So it is first told only three
 * quarters of its window, and gets the rest as it asks, to go on with while the grant is under way.
 */
#include "uct/ib/xrc/credits.h"

#include "uct/ib/proto/control.h"

void rcx_xrc_credits_init(rcx_xrc_iface_t *xrc)
{
    xrc->common.proto.fc =
        (rcx_fc_policy_t){.window = INT64_MAX / 2, .soft = 1, .hard = 1, .apart = true};
}

size_t rcx_xrc_ask_for_credits(rcx_sender_t *sender, rcx_segment_t *body, rcx_ctrl_t *ctrl)
{
    rcx_xrc_ep_t *ep = rcx_xrc_ep_sending(sender);
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);
    rcx_xrc_request_t request = {.token = htobe64(ep->call.token),
                                 .number = htobe32(++ep->credits.asked),
                                 .messages = htobe64(sender->user.messages)};

    rcx_am_header_set(request.header, RCX_FC_HARD_REQUEST);
    memcpy(rcx_segment_set_inline(body, sizeof(request)), &request, sizeof(request));
    ctrl->opcode = MLX5_OPCODE_SEND_IMM; /* as on DC; a diagnosis knows it by that */
    sender->fc.limit = ep->credits.limit;
    rcx_xrc_call_for_credits(ep, RCX_XRC_CALL);
    rcx_list_join(&xrc->busy_eps, &ep->credits.in_busy);
    __atomic_store_n(&xrc->has_busy_eps, true, __ATOMIC_RELAXED);
    return sizeof(request);
}

/* Its budget was cut to the old limit, and its count of messages may lag. */
static uint64_t stop_sender(rcx_sender_t *sender)
{
    if (sender->sq->user == &sender->user)
        rcx_sq_stop(sender->sq);
    return sender->user.messages;
}

static void set_limit(rcx_xrc_ep_t *ep, uint64_t limit)
{
    uint64_t sent = stop_sender(&ep->conn.sender);

    ep->credits.limit = rcx_max(limit, sent);
    ep->conn.sender.fc.limit = ep->credits.limit - (ep->credits.limit - sent) / 4;
}

void rcx_xrc_take_grant(rcx_xrc_ep_t *ep, const rcx_xrc_datagram_t *answer)
{
    rcx_sender_t *sender = &ep->conn.sender;
    uint32_t request = be32toh(answer->request);

    if (sender->fc.heard && !rcx_xrc_is_newer(request, ep->credits.granted))
        return;
    sender->fc.heard = true;
    ep->credits.granted = request;
    set_limit(ep, be64toh(answer->messages));
}

/* The peer may only be stopped. A request to it fails if it has gone. */
void rcx_xrc_check_on_peer(rcx_xrc_ep_t *ep)
{
    rcx_sender_t *sender = &ep->conn.sender;

    if (sender->status != UCS_OK || rcx_fc_credits(&sender->fc, stop_sender(sender)) > 0)
        return;
    if (!sender->sq->held)
        rcx_post_keepalive(sender, true);
    rcx_xrc_call_for_credits(ep, RCX_XRC_CALL);
}

static bool is_idle(rcx_xrc_ep_t *ep)
{
    rcx_sender_t *sender = &ep->conn.sender;
    uint64_t before = ep->credits.seen_messages;

    ep->credits.seen_messages = stop_sender(sender);
    return ep->credits.seen_messages == before && ep->credits.granted == ep->credits.asked &&
           sender->batch.state == RCX_BATCH_NONE && !rcx_control_waits(sender) &&
           (ep->stage == RCX_XRC_JOINED || ep->stage == RCX_XRC_IDLE);
}

void rcx_xrc_rest_idle_eps(rcx_iface_t *iface)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);
    rcx_xrc_ep_t *ep;

    rcx_task_drop(&iface->slow, RCX_TASK_TIMERS);
    rcx_list_for_each(ep, &xrc->busy_eps, credits.in_busy) {
        if (!is_idle(ep))
            continue;
        rcx_list_leave(&ep->credits.in_busy);
        /* The answer tells how much more it may keep. */
        set_limit(ep, rcx_min(ep->credits.limit, ep->credits.seen_messages + 1));
        ep->credits.asked++;
        rcx_xrc_call_for_credits(ep, RCX_XRC_REST);
    }
    __atomic_store_n(&xrc->has_busy_eps, !rcx_list_is_empty(&xrc->busy_eps), __ATOMIC_RELAXED);
}
