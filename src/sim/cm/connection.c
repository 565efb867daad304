/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program and the sockets ask of listeners and connections. */
#include "sim/cm/connection.h"

#include "sim/base/util.h"
#include "sim/cm/agent.h"
#include "sim/cm/file.h"
#include "sim/cm/handshake.h"
#include "sim/cm/port_space.h"
#include "sim/cm/resolve.h"
#include "sim/fabric/socket_name.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_RETRIES     7
#define VENDOR_ID_MASK  0xffffff
#define ACCEPT_PAUSE_NS (200 * NS_PER_MS)
#define REDIAL_NS       (2 * NS_PER_MS)

/*
 * How long a request waits for a listener. perftest's client does not wait for its server to listen
 * again: it counts on the time that a subnet manager and firmware take, and here they take none.
 */
#define TRANSIT_NS (250 * NS_PER_MS)

static void destroy_one(struct cm_id *id)
{
    agent_unwatch(id);
    agent_cancel_timer(id);
    events_retract(id);
    id_free(id);
}

void connection_destroy(struct cm_id *id)
{
    for (uint32_t handle = 0; id->state == CM_LISTENING && handle < cm_ids.size; handle++) {
        struct cm_id *unread = table_find(&cm_ids, handle);

        if (unread && unread->listener == id)
            destroy_one(unread);
    }
    destroy_one(id);
}

static void admit(struct cm_id *listener, int fd)
{
    struct cm_id *id = id_new(listener->file, listener->space);

    if (!id) {
        close(fd);
        return;
    }
    id->listener = listener;
    id->state = CM_ARRIVING;
    id->socket = fd;
    if (agent_watch(id) != 0)
        id_free(id);
}

static void admit_all(struct cm_id *listener)
{
    static bool has_complained;
    int fd;

    while ((fd = socket_accept(listener->socket)) >= 0)
        admit(listener, fd);
    if (errno == EAGAIN || errno == ECONNABORTED)
        return;
    if (!has_complained)
        socket_complain();
    has_complained = true;
    /* The caller stays queued, and watching for it would spin. */
    agent_unwatch(listener);
    agent_set_timer(listener, ACCEPT_PAUSE_NS);
}

static void read_socket(struct cm_id *id)
{
    enum message_arrival arrival;
    struct message message;

    if (id->state == CM_LISTENING) {
        admit_all(id);
        return;
    }
    arrival = message_receive(id, &message);
    if (arrival == ARRIVED)
        handshake_receive(id, &message);
    /* Its request was lost or turned away, or never came. The program knows nothing of it. */
    if (arrival != NONE_YET && id->state == CM_ARRIVING) {
        destroy_one(id);
    } else if (arrival == PEER_GONE) {
        agent_unwatch(id);
        handshake_peer_gone(id);
    }
}

static void deliver_request(struct cm_id *id)
{
    int error = message_can_leave(id) ? port_space_dial(id) : ENETUNREACH;

    if (error == ECONNREFUSED && clock_ns() < id->arrival) {
        agent_set_timer(id, REDIAL_NS);
        return;
    }
    if (!error)
        error = agent_watch(id);

    if (!error)
        handshake_ask(id, id->request, CM_REQUEST_SENT);
    else if (error == ECONNREFUSED)
        handshake_reject_here(id, REJECT_NO_LISTENER);
    else
        handshake_expire(id);
    free(id->request);
    id->request = NULL;
}

static void expire(struct cm_id *id)
{
    if (id->request)
        deliver_request(id);
    else if (id->state != CM_LISTENING)
        handshake_expire(id);
    else if (agent_watch(id) != 0)
        agent_set_timer(id, ACCEPT_PAUSE_NS);
}

static const struct agent_calls agent_calls = {read_socket, expire};

int connection_listen(struct cm_id *id)
{
    int error = 0;

    if (id->state == CM_IDLE)
        error = resolve_bind(id, &(union cm_address){.native.family = AF_INET});
    if (error)
        return error;
    if (id->state != CM_BOUND)
        return EINVAL;
    if (id->source.any.sa_family == AF_IB)
        return EAFNOSUPPORT;

    /* A listener shares its port with nobody. */
    id->options.reuses_address = false;
    if (id->socket < 0)
        error = port_space_claim(id);
    if (!error)
        error = agent_start(&agent_calls);
    if (!error)
        error = listen(id->socket, SOMAXCONN) == 0 ? agent_watch(id) : errno;
    if (!error)
        id->state = CM_LISTENING;
    return error;
}

/* Cuts each value to its field in a datagram, and keeps this side's part of the terms. */
static struct message make_offer(struct cm_id *id, enum message_kind kind,
                                 const struct rdma_ucm_conn_param *param, struct rdma_ucm_ece ece)
{
    struct message message = {.kind = kind, .param = *param, .ece = ece};

    message.ece.vendor_id &= VENDOR_ID_MASK;
    message.param.qp_num &= QPN_MASK;
    message.param.srq = param->srq != 0;
    message.param.flow_control &= 1;
    message.param.retry_count = MIN(param->retry_count, MAX_RETRIES);
    message.param.rnr_retry_count = MIN(param->rnr_retry_count, MAX_RETRIES);
    id->terms.reads_in = param->responder_resources;
    id->terms.reads_out = param->initiator_depth;
    if (kind == MESSAGE_REQUEST)
        id->terms.retry_count = message.param.retry_count;
    return message;
}

int connection_request(struct cm_id *id, const struct rdma_ucm_conn_param *param,
                       struct rdma_ucm_ece ece)
{
    int error;

    if (id->state != CM_ROUTE_RESOLVED || param->private_data_len > REQUEST_DATA_SIZE)
        return EINVAL;
    error = agent_start(&agent_calls);
    if (error)
        return error;
    if (id->socket < 0 && (id->socket = socket_open()) < 0)
        return errno;
    id->request = malloc(sizeof(*id->request));
    if (!id->request)
        return ENOMEM;

    *id->request = make_offer(id, MESSAGE_REQUEST, param, ece);
    id->arrival = clock_ns() + TRANSIT_NS;
    handshake_enter(id, CM_REQUEST_SENT);
    deliver_request(id);
    return 0;
}

int connection_reject(struct cm_id *id, enum reject_reason reason, const uint8_t *data,
                      uint8_t size)
{
    struct message message = {
        .kind = MESSAGE_REJECT, .reason = reason, .param.private_data_len = size};

    if (!id_has_connection(id) || id->state >= CM_ESTABLISHED || size > REJECT_DATA_SIZE)
        return EINVAL;
    if (size)
        memcpy(message.param.private_data, data, size);
    handshake_tell(id, &message, CM_CLOSED);
    return 0;
}

/* Linux does not leave the peer waiting for an acceptance that failed. */
static int refuse_acceptance(struct cm_id *id)
{
    connection_reject(id, REJECT_BY_CONSUMER, NULL, 0);
    return EINVAL;
}

int connection_accept(struct cm_id *id, const struct rdma_ucm_conn_param *param,
                      struct rdma_ucm_ece ece)
{
    struct message reply;

    if (id->state != CM_REQUEST_RECEIVED || param->private_data_len > REPLY_DATA_SIZE)
        return refuse_acceptance(id);
    reply = make_offer(id, MESSAGE_REPLY, param, ece);
    handshake_ask(id, &reply, CM_REPLY_SENT);
    return 0;
}

int connection_confirm(struct cm_id *id)
{
    if (id->state != CM_REPLY_RECEIVED)
        return refuse_acceptance(id);
    handshake_tell(id, &(struct message){.kind = MESSAGE_READY}, CM_ESTABLISHED);
    return 0;
}

int connection_notice_traffic(struct cm_id *id)
{
    if (id->state != CM_REPLY_SENT)
        return id->state == CM_ESTABLISHED ? EISCONN : EINVAL;
    handshake_establish_passive(id);
    return 0;
}

int connection_disconnect(struct cm_id *id)
{
    if (id->state == CM_ESTABLISHED)
        handshake_ask(id, &(struct message){.kind = MESSAGE_DISCONNECT}, CM_DISCONNECT_SENT);
    else if (id->state == CM_DISCONNECT_RECEIVED)
        handshake_tell(id, &(struct message){.kind = MESSAGE_DISCONNECT_REPLY}, CM_TIMEWAIT);
    return id_has_connection(id) || id->state == CM_LISTENING ? 0 : EINVAL;
}
