/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Until an initiator has a target, each of its endpoints asks for a new one, so that a silent peer
 * holds up no other. The first answer wins, and the others then ask to join that target.
 */
#include "uct/ib/xrc/join.h"

#include "uct/ib/conn/failure.h"
#include "uct/ib/conn/reach.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/xrc/credits.h"
#include "uct/ib/xrc/initiator.h"
#include "uct/ib/xrc/replay.h"
#include "uct/ib/xrc/session.h"

#include <stdlib.h>

void rcx_xrc_start_joining(rcx_xrc_ep_t *ep)
{
    rcx_fault_t fault;
    ucs_status_t status = rcx_monitor_check(&rcx_xrc_ep_iface(ep)->common.monitor, &fault);

    if (status == UCS_OK)
        status = rcx_xrc_board(ep, &fault);
    if (status != UCS_OK) {
        rcx_xrc_doom(ep, status, fault.text);
        return;
    }
    ep->stage = RCX_XRC_CALLING;
    rcx_xrc_call_to_join(ep);
}

void rcx_xrc_end(rcx_xrc_ep_t *ep)
{
    rcx_xrc_hang_up(ep);
    rcx_xrc_leave(ep);
    rcx_xrc_drop_unsent(ep);
    rcx_list_leave(&ep->credits.in_busy);
    ep->stage = RCX_XRC_ENDED;
}

void rcx_xrc_doom(rcx_xrc_ep_t *ep, ucs_status_t status, const char *reason)
{
    if (ep->stage >= RCX_XRC_DOOMED)
        return;
    ep->doom = (rcx_xrc_doom_t){status, reason == NULL ? ep->initiator : NULL,
                                reason != NULL ? strdup(reason) : NULL};
    rcx_xrc_end(ep);
    ep->stage = RCX_XRC_DOOMED;
    if (ep->conn.sender.status == UCS_OK)
        rcx_sender_stop(&ep->conn.sender, UCS_ERR_NO_RESOURCE, status);
    rcx_xrc_attend_to(ep);
}

static void fail(rcx_xrc_ep_t *ep)
{
    const rcx_xrc_initiator_t *broken = ep->doom.initiator;
    rcx_symptom_t symptom = {.status = ep->doom.status};
    rcx_fault_t fault;

    ep->stage = RCX_XRC_ENDED;
    rcx_fail(&fault, symptom.status, "%s", ep->doom.reason ?: "memory has run out");
    if (broken != NULL)
        symptom = (rcx_symptom_t){symptom.status, &broken->cqe, .of_send = true,
                                  .position = broken->position, .sq = &broken->sq};
    else
        symptom.fault = &fault;
    if (!rcx_conn_fail(&ep->conn, symptom))
        rcx_conn_end_requests(&ep->conn, symptom.status);
}

static void join(rcx_xrc_ep_t *ep)
{
    rcx_sender_t *sender = &ep->conn.sender;

    ep->stage = RCX_XRC_REPLAYING;
    if (!rcx_xrc_replay(ep)) {
        rcx_xrc_attend_to(ep);
        return;
    }
    ep->stage = RCX_XRC_JOINED;
    rcx_sq_forget_user(&ep->own_sq, &sender->user);
    __atomic_store_n(&sender->sq, &ep->initiator->sq, __ATOMIC_RELAXED);
    if (rcx_conn_state(&ep->conn) == RCX_EP_CONNECTED)
        sender->status = UCS_OK;
    /* A sender that is stopped drops a request that waits for room. */
    if (rcx_fc_credits(&sender->fc, sender->user.messages) <= 0)
        sender->fc.pending = RCX_FC_PENDING_REQUEST;
}

static void take_answer(rcx_xrc_ep_t *ep, const rcx_xrc_datagram_t *answer)
{
    uint32_t target = be32toh(answer->target);
    rcx_fault_t fault;

    if (answer->kind == RCX_XRC_REFUSE) {
        rcx_xrc_doom(ep, UCS_ERR_CONNECTION_RESET,
                     "the peer has no resources for an XRC target. Check the peer's log.");
        return;
    }
    /* Every process that the target served has gone, so whoever is on it will find that out. */
    if (answer->kind == RCX_XRC_GONE)
        rcx_xrc_close_to_newcomers(ep->initiator);
    if (ep->initiator->host == NULL) {
        rcx_xrc_leave(ep);
        rcx_xrc_start_joining(ep);
        return;
    }

    ucs_status_t status =
        ep->initiator->target != 0 ? UCS_OK : rcx_xrc_connect_initiator(ep, target, &fault);
    if (status != UCS_OK)
        rcx_xrc_doom(ep, status, fault.text);
    else if (ep->initiator->target != target)
        rcx_xrc_call_to_join(ep);
    else
        join(ep);
}

static void give_up_calling(rcx_xrc_ep_t *ep)
{
    const rcx_iface_t *iface = &rcx_xrc_ep_iface(ep)->common;
    char text[600] = "";

    rcx_append(text, sizeof(text),
               "no answer to the handshake. Observed: none from UD QP 0x%x in "
               "CONNECT_TIMEOUT=%.3gs; local %s, SL %u; ",
               rcx_get24(ep->peer.ud_qpn), iface->plan.xrc.connect_timeout,
               rcx_address_text(&iface->port.address).text, iface->port.service_level);

    bool went_down = rcx_port_describe_link(&iface->port, text, sizeof(text));
    rcx_append(text, sizeof(text), "%s",
               went_down ? ". Likely cause: the local port went down. Check the cable, the switch "
                           "port and the kernel log."
                         : ". Likely cause: the peer has exited, is stopped or has closed its "
                           "interface, or the fabric has no path to it. "
                           "Check the peer's log, and PKEY, SL and GID_INDEX on both sides.");
    rcx_xrc_doom(ep, UCS_ERR_ENDPOINT_TIMEOUT, text);
}

static void serve(rcx_xrc_ep_t *ep, const rcx_xrc_news_t *news)
{
    if (ep->stage == RCX_XRC_DOOMED) {
        fail(ep);
        return;
    }
    if (news->has_answer && news->answer.kind == RCX_XRC_ACCEPT)
        rcx_xrc_take_grant(ep, &news->answer);
    if (ep->stage == RCX_XRC_CALLING && news->has_answer)
        take_answer(ep, &news->answer);
    else if (ep->stage == RCX_XRC_CALLING && news->met_silence)
        give_up_calling(ep);
    else if (ep->stage == RCX_XRC_REPLAYING)
        join(ep);
    else if (ep->stage == RCX_XRC_JOINED && news->met_silence)
        rcx_xrc_check_on_peer(ep);
    if (ep->stage == RCX_XRC_JOINED)
        rcx_sender_resume(&ep->conn.sender.user);
}

/* What stays on a broken initiator has succeeded, and comes before what fails. */
static void complete_what_arrived(rcx_xrc_iface_t *xrc)
{
    rcx_xrc_initiator_t *initiator;

    rcx_list_for_each(initiator, &xrc->retired_initiators, link) {
        if (initiator->sq.failed)
            rcx_sq_complete_ops(&initiator->sq, UINT64_MAX, NULL, UCS_OK);
    }
}

unsigned rcx_xrc_serve_news(rcx_iface_t *iface)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);
    unsigned served = 0;
    rcx_xrc_news_t news;

    rcx_task_drop(&iface->slow, RCX_TASK_LEND_QUEUES);
    iface->calling_back++;
    complete_what_arrived(xrc);
    /* One that waits for room comes again at once, so those that were there are counted. */
    for (size_t left = rcx_xrc_count_news(xrc); left != 0; left--) {
        rcx_xrc_ep_t *ep = rcx_xrc_take_news(xrc, &news);

        if (ep == NULL)
            break;
        serve(ep, &news);
        served += ep->stage != RCX_XRC_REPLAYING;
        complete_what_arrived(xrc);
    }
    iface->calling_back--;
    rcx_xrc_deepen_queue(xrc);
    return served;
}
