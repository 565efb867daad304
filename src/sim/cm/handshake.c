/* SPDX-License-Identifier: BSD-3-Clause */
/* The states of a connection, and what a peer's message or its silence does to each. */
#include "sim/cm/handshake.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/cm/agent.h"
#include "sim/cm/file.h"
#include "sim/cm/resolve.h"

#include <errno.h>
#include <string.h>

#define TIME_UNIT_NS 4096ULL
#define PATIENCE_NS  (16 * (TIME_UNIT_NS << 20)) /* Linux's tries, and its wait for each */
#define ACK_DELAY    16
#define MAX_EXPONENT 31

uint8_t handshake_ack_timeout(const struct cm_route *route)
{
    return MIN(MAX(route->packet_life + 1, ACK_DELAY), MAX_EXPONENT);
}

static bool awaits_answer(const struct cm_id *id)
{
    return id->state == CM_REQUEST_SENT || id->state == CM_REPLY_SENT ||
           id->state == CM_DISCONNECT_SENT;
}

void handshake_enter(struct cm_id *id, enum cm_state state)
{
    id->state = state;
    if (state == CM_ESTABLISHED)
        count(COUNTER_cm_connections);
    if (state == CM_TIMEWAIT)
        agent_set_timer(id, TIME_UNIT_NS << handshake_ack_timeout(&id->route));
    else if (awaits_answer(id))
        agent_set_timer(id, PATIENCE_NS);
    else
        agent_cancel_timer(id);
}

void handshake_ask(struct cm_id *id, struct message *message, enum cm_state waiting)
{
    handshake_enter(id, waiting);
    if (!message_send(id, message))
        handshake_expire(id);
}

void handshake_tell(struct cm_id *id, struct message *message, enum cm_state next)
{
    handshake_enter(id, next);
    message_send(id, message);
}

void handshake_establish_passive(struct cm_id *id)
{
    handshake_enter(id, CM_ESTABLISHED);
    event_post(id, CM_EVENT_ESTABLISHED, 0);
}

void handshake_expire(struct cm_id *id)
{
    if (id->state == CM_TIMEWAIT) {
        event_post(id, CM_EVENT_TIMEWAIT_EXIT, 0);
        handshake_enter(id, CM_CLOSED);
    } else if (id->state == CM_DISCONNECT_SENT) {
        event_post(id, CM_EVENT_DISCONNECTED, -ETIMEDOUT);
        handshake_enter(id, CM_TIMEWAIT);
    } else {
        event_post(id, CM_EVENT_UNREACHABLE, -ETIMEDOUT);
        handshake_enter(id, CM_CLOSED);
    }
}

/* A datagram has no length for its private data, so the program gets all the room, padded. */
static struct rdma_ucm_event_resp event_of(enum cm_event kind, const struct message *message,
                                           uint8_t room)
{
    struct rdma_ucm_event_resp event = {.event = kind, .ece = message->ece};

    memcpy(event.param.conn.private_data, message->param.private_data,
           MIN(message->param.private_data_len, room));
    event.param.conn.private_data_len = room;
    return event;
}

/* Takes the terms of a request or a reply, and shows them as this side must see them. */
static void take_offer(struct cm_id *id, const struct message *message, enum cm_event kind)
{
    const struct rdma_ucm_conn_param *offer = &message->param;
    const bool is_request = kind == CM_EVENT_CONNECT_REQUEST;
    struct rdma_ucm_event_resp event =
        event_of(kind, message, is_request ? REQUEST_DATA_SIZE : REPLY_DATA_SIZE);
    struct rdma_ucm_conn_param *shown = &event.param.conn;

    resolve_meet(&id->route, &message->gid, message->mtu);
    id->terms.peer_guid = message->guid;
    id->terms.send_psn = message->receive_psn;
    id->terms.peer_qpn = shown->qp_num = offer->qp_num;
    id->terms.reads_in = shown->responder_resources = offer->initiator_depth;
    id->terms.reads_out = shown->initiator_depth = offer->responder_resources;
    id->terms.rnr_retry = shown->rnr_retry_count = offer->rnr_retry_count;
    if (is_request)
        id->terms.retry_count = shown->retry_count = offer->retry_count;
    shown->flow_control = offer->flow_control;
    shown->srq = offer->srq;
    handshake_enter(id, is_request ? CM_REQUEST_RECEIVED : CM_REPLY_RECEIVED);
    event_post_with(id, &event);
}

static struct cm_id *find_connection_to(uint64_t guid, uint32_t qpn)
{
    for (uint32_t handle = 0; handle < cm_ids.size; handle++) {
        struct cm_id *id = table_find(&cm_ids, handle);

        if (id && id->is_watched && id->state < CM_TIMEWAIT && id->terms.peer_guid == guid &&
            id->terms.peer_qpn == qpn)
            return id;
    }
    return NULL;
}

static void take_request(struct cm_id *id, const struct message *message)
{
    struct cm_id *stale = find_connection_to(message->guid, message->param.qp_num);

    if (!resolve_reverse(&id->route, &message->headers)) {
        message_report_loss(id);
        return;
    }
    id->route.packet_life = message->packet_life;
    id->source = message->destination;
    id->destination = message->source;
    if (!stale) {
        take_offer(id, message, CM_EVENT_CONNECT_REQUEST);
        return;
    }
    /* A QP has one connection. Asking for a second shows that the peer has forgotten the first. */
    message_send(id, &(struct message){.kind = MESSAGE_REJECT, .reason = REJECT_STALE});
    if (stale->state == CM_ESTABLISHED)
        handshake_ask(stale, &(struct message){.kind = MESSAGE_DISCONNECT}, CM_DISCONNECT_SENT);
}

static void take_rejection(struct cm_id *id, const struct message *message)
{
    struct rdma_ucm_event_resp event = event_of(CM_EVENT_REJECTED, message, REJECT_DATA_SIZE);

    if (id->state > CM_DISCONNECT_SENT)
        return;
    event.status = message->reason;
    event_post_with(id, &event);
    handshake_enter(id, CM_CLOSED);
}

void handshake_reject_here(struct cm_id *id, enum reject_reason reason)
{
    take_rejection(id, &(struct message){.reason = reason});
}

/* The program owes the answer: Linux sends it only for `rdma_disconnect` or a destroy. */
static void take_disconnect(struct cm_id *id)
{
    if (id->state >= CM_TIMEWAIT) {
        message_send(id, &(struct message){.kind = MESSAGE_DISCONNECT_REPLY});
    } else if (id->state >= CM_REPLY_SENT && id->state <= CM_DISCONNECT_SENT) {
        event_post(id, CM_EVENT_DISCONNECTED, 0);
        handshake_enter(id, CM_DISCONNECT_RECEIVED);
    }
}

static void take_disconnect_reply(struct cm_id *id)
{
    if (id->state == CM_DISCONNECT_SENT)
        event_post(id, CM_EVENT_DISCONNECTED, 0);
    if (id->state == CM_DISCONNECT_SENT || id->state == CM_DISCONNECT_RECEIVED)
        handshake_enter(id, CM_TIMEWAIT);
}

void handshake_receive(struct cm_id *id, const struct message *message)
{
    const enum message_kind kind = message->kind;

    if (kind == MESSAGE_LOST) {
        if (awaits_answer(id))
            handshake_expire(id);
    } else if (id->state == CM_ARRIVING) {
        if (kind == MESSAGE_REQUEST)
            take_request(id, message);
    } else if (!port_accepts(id->route.port, id->route.pkey_index, &message->headers)) {
        message_report_loss(id);
    } else if (kind == MESSAGE_REPLY && id->state == CM_REQUEST_SENT) {
        take_offer(id, message, CM_EVENT_CONNECT_RESPONSE);
    } else if (kind == MESSAGE_READY && id->state == CM_REPLY_SENT) {
        handshake_establish_passive(id);
    } else if (kind == MESSAGE_REJECT) {
        take_rejection(id, message);
    } else if (kind == MESSAGE_DISCONNECT) {
        take_disconnect(id);
    } else if (kind == MESSAGE_DISCONNECT_REPLY) {
        take_disconnect_reply(id);
    }
}

/*
 * A kernel takes leave for an identifier that is destroyed, or whose process dies. Here the socket
 * just closes, and this side works out from its own state what the last message would have been.
 */
void handshake_peer_gone(struct cm_id *id)
{
    if (id->state < CM_ESTABLISHED)
        handshake_reject_here(id, REJECT_BY_CONSUMER);
    else if (id->state == CM_ESTABLISHED)
        take_disconnect(id);
    else if (id->state == CM_DISCONNECT_SENT)
        take_disconnect_reply(id);
}
