/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two ends of a connection tell each other, in place of management datagrams. */
#include "sim/cm/message.h"

#include "sim/base/options.h"

#include <errno.h>

/* Linux tries 16 times, which hides any loss but a total one. */
static bool write_headers(const struct cm_route *route, struct route *headers)
{
    return port_route(route->port, route->pkey_index, &route->path, headers) &&
           sim_options.loss < 1;
}

bool message_can_leave(const struct cm_id *id)
{
    struct route headers;

    return write_headers(&id->route, &headers);
}

/* A connection has too few messages to fill a socket. If the peer has gone, reading tells. */
static void transmit(const struct cm_id *id, const struct message *message)
{
    send(id->socket, message, sizeof(*message), MSG_NOSIGNAL);
}

bool message_send(const struct cm_id *id, struct message *message)
{
    const struct cm_route *route = &id->route;

    if (!write_headers(route, &message->headers))
        return false;
    message->source = id->source;
    message->destination = id->destination;
    port_gid(route->port, route->path.sgid_index, &message->gid);
    message->guid = device_guid(route->port.device);
    message->receive_psn = id->terms.receive_psn;
    message->mtu = route->mtu;
    message->packet_life = route->packet_life;
    transmit(id, message);
    return true;
}

void message_report_loss(const struct cm_id *id)
{
    transmit(id, &(struct message){.kind = MESSAGE_LOST});
}

enum message_arrival message_receive(const struct cm_id *id, struct message *message)
{
    ssize_t size = recv(id->socket, message, sizeof(*message), 0);

    /* A peer that left something unread shows as a reset, ahead of what it had sent. */
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return NONE_YET;
    return size == sizeof(*message) ? ARRIVED : PEER_GONE;
}
