/* SPDX-License-Identifier: BSD-3-Clause */
/* DC targets, which serve any initiator that knows their number and key. */
/*
 * Each connected initiator gets a hidden QP under the target's number, which responds as an RC QP
 * does. An error ends that connection alone.
 */
#include "sim/nic/dct.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/nic/dci.h"
#include "sim/nic/detour.h"
#include "sim/nic/hooks.h"
#include "sim/nic/qp_state.h"
#include "sim/nic/receive.h"
#include "sim/nic/responder.h"
#include "sim/nic/scheduler.h"
#include "sim/nic/tag.h"

#include <search.h>
#include <stdlib.h>

#define SENDER_CHECK_NS                                                                            \
    (20 * NS_PER_MS) /* how often to look whether half a message's sender lives */
#define MOST_RETRIES 7

/* A connection, or a fetcher. */
struct member {
    uint32_t peer; /* first, so that a bare number serves as a key */
    uint32_t session;
    struct qp qp;
};

static int compare_peers(const void *a, const void *b)
{
    return (int)(*(const uint32_t *)a - *(const uint32_t *)b);
}

static struct member *find_member(void *const *tree, uint32_t peer)
{
    struct member *const *found = tfind(&peer, tree, compare_peers);

    return found ? *found : NULL;
}

static void ignore_event(__attribute__((unused)) struct listener *listener,
                         __attribute__((unused)) enum nic_event event)
{
}

/* NULL if memory ran out. */
static struct member *add_member(struct qp *dct, void **tree, uint32_t peer,
                                 const struct qp_ops *ops)
{
    static struct listener nobody = {ignore_event};
    struct member *member = malloc(sizeof(*member));

    if (!member)
        return NULL;
    member->peer = peer;
    member->qp = (struct qp){
        .ops = ops,
        .listener = &nobody,
        .dct = dct,
        .send_cq = dct->receive_cq,
        .receive_cq = dct->receive_cq,
        .rq = dct->rq,
        .pd = dct->pd,
        .user_index = dct->user_index,
        .inline_receive = dct->inline_receive,
        .offloads_rendezvous = dct->offloads_rendezvous,
        .cannot_fault = dct->cannot_fault,
        .attrs = dct->attrs,
    };
    member->qp.attrs.dest_qpn = peer;
    if (tsearch(member, tree, compare_peers))
        return member;
    free(member);
    return NULL;
}

/* A target has a fetcher for each sender, so that one that dies cancels no other's rendezvous. */
static struct qp *find_fetcher(struct qp *connection, const struct rendezvous_address *sender)
{
    const struct tag_dc_params *params = &connection->rq->tags->dc;
    void **fetchers = &connection->dct->target.fetchers;
    uint32_t peer = be32toh(sender->sl_dct) & QPN_MASK;
    struct member *fetcher = find_member(fetchers, peer);
    struct qp_attrs attrs = {
        .path = connection->attrs.path,
        .dc_key = be64toh(sender->dc_key),
        .port = connection->attrs.port,
        .pkey_index = params->pkey_index,
        .mtu = params->mtu,
        .dest_qpn = peer,
        .max_reads_out = MAX_READS,
        .timeout = params->timeout,
        .retry_count = MOST_RETRIES,
        .rnr_retry = MOST_RETRIES,
        .log_max_message = LOG_MAX_MESSAGE,
        .ordering = connection->attrs.ordering,
    };

    attrs.path.sl = params->sl;
    if (!fetcher) {
        fetcher = add_member(connection->dct, fetchers, peer, &dci_fetcher_ops);
        if (!fetcher)
            return NULL;
        if (qp_start(&fetcher->qp) != 0) {
            tdelete(fetcher, fetchers, compare_peers);
            free(fetcher);
            return NULL;
        }
    }
    if (fetcher->qp.state == IBV_QPS_ERR)
        qp_modify(&fetcher->qp, IBV_QPS_RESET, NULL);
    if (fetcher->qp.tx.oldest != fetcher->qp.tx.posted)
        return &fetcher->qp;
    if (fetcher->qp.state == IBV_QPS_RESET && qp_make_receptive(&fetcher->qp, &attrs) != 0)
        return NULL;
    return qp_modify(&fetcher->qp, IBV_QPS_RTS, &attrs) == 0 ? &fetcher->qp : NULL;
}

static void stop_fetcher(void *member)
{
    qp_stop(&((struct member *)member)->qp);
    free(member);
}

/* Half a message holds a receive buffer, which a sender that has died would never give back. */
static void watch_sender(struct qp *connection)
{
    if (!connection->rx.offset || connection->state == IBV_QPS_ERR) {
        qp_stop_waiting(connection);
        return;
    }
    timer_set(&nic.qp_timers, &connection->tx.timer, nic.now + SENDER_CHECK_NS);
    nic_wake_by(connection->tx.timer.deadline);
}

static void check_sender(struct qp *connection)
{
    if (link_is_alive(node_of(connection->attrs.dest_qpn)))
        watch_sender(connection);
    else
        qp_fail(connection);
}

static void count_abort(struct qp *connection)
{
    counter_add(COUNTER_dc_aborts, connection->rx.offset != 0);
    connection->rx.offset = 0;
}

static const struct qp_ops connection_ops = {
    .type = QP_DCT,
    .expire = check_sender,
    .disconnect = count_abort,
    .fetcher = find_fetcher,
};

static void close_connection(void *member)
{
    struct qp *connection = &((struct member *)member)->qp;

    detour_drop(connection);
    receive_abort(connection);
    count_abort(connection);
    qp_stop_waiting(connection);
    scheduler_forget(connection);
    counter_add(COUNTER_live_dc_connections, -1);
    free(member);
}

static void note_violation(struct qp *dct)
{
    dct->target.key_violations++;
    count(COUNTER_dc_key_violations);
    if (dct->target.is_armed)
        dct->listener->notify(dct->listener, EVENT_DCT_KEY_VIOLATION);
    dct->target.is_armed = false;
}

static void open_connection(struct qp *dct, const struct packet *packet)
{
    struct member *member =
        add_member(dct, &dct->target.connections, packet->src_qpn, &connection_ops);
    struct path *back;

    if (!member)
        return;
    member->session = packet->key;
    member->qp.number = dct->number;
    member->qp.state = IBV_QPS_RTS;
    back = &member->qp.attrs.path;
    back->dlid = packet->route.slid;
    back->dgid = packet->route.sgid;
    back->sl = packet->route.sl;
    back->is_global = packet->route.network != NETWORK_IB_LOCAL;
    responder_start(&member->qp, packet->psn);
    count(COUNTER_live_dc_connections);
}

static void serve(struct qp *connection, const struct packet *packet, struct head_start *head_start)
{
    responder_receive(connection, packet, head_start);
    watch_sender(connection);
}

static bool receive(struct qp *dct, const struct packet *packet)
{
    struct member *member = find_member(&dct->target.connections, packet->src_qpn);
    bool connects = packet->kind == PACKET_DC_CONNECT;

    if (!connects && packet->kind != PACKET_DC_DISCONNECT) {
        if (!packet_is_reliable_request(packet) || !member || member->qp.state != IBV_QPS_RTS)
            return false;
        STRICT_HOOK(peer_spoke, dct);
        detour_request(&member->qp, packet, serve);
        return true;
    }

    if (member && connects && member->session == packet->key)
        return true;
    if (member) {
        tdelete(member, &dct->target.connections, compare_peers);
        close_connection(member);
    }
    if (connects && packet->address != dct->attrs.dc_key)
        note_violation(dct);
    else if (connects)
        open_connection(dct, packet);
    return true;
}

static void disconnect_all(struct qp *dct)
{
    tdestroy(dct->target.connections, close_connection);
    tdestroy(dct->target.fetchers, stop_fetcher);
    dct->target.connections = dct->target.fetchers = NULL;
}

static bool attrs_are_valid(__attribute__((unused)) const struct qp *dct,
                            const struct qp_attrs *attrs)
{
    struct gid source;

    return attrs->mtu && port_gid(attrs->port, attrs->path.sgid_index, &source);
}

const struct qp_ops dct_ops = {
    .type = QP_DCT,
    .attrs_are_valid = attrs_are_valid,
    .receive = receive,
    .disconnect = disconnect_all,
};
