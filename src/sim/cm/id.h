/* SPDX-License-Identifier: BSD-3-Clause */
/* An identifier: what a socket is to TCP. The engine's lock guards all of them. */
#ifndef SIM_CM_ID_H
#define SIM_CM_ID_H

#include "sim/base/table.h"
#include "sim/base/timer.h"
#include "sim/cm/address.h"

#include <rdma/rdma_user_cm.h>

#define MAX_IDS 65536 /* as many as librdmacm can index */

/* From CM_REQUEST_SENT on, an identifier has or had a connection. */
enum cm_state {
    CM_IDLE,
    CM_BOUND,
    CM_LISTENING,
    CM_ADDRESS_RESOLVED,
    CM_ROUTE_RESOLVED,
    CM_ARRIVING, /* a listener took its socket, but the request has yet to come */
    CM_REQUEST_SENT,
    CM_REQUEST_RECEIVED,
    CM_REPLY_SENT,
    CM_REPLY_RECEIVED,
    CM_ESTABLISHED,
    CM_DISCONNECT_SENT,
    CM_DISCONNECT_RECEIVED,
    CM_TIMEWAIT,
    CM_CLOSED,
};

/* The way to the peer. Each part is filled in as it becomes known. */
struct cm_route {
    struct port port; /* number 0 until the identifier has a device */
    struct path path;
    uint16_t mtu; /* 0 until the route is resolved */
    uint8_t pkey_index;
    uint8_t packet_life; /* an exponent, as are a QP's timeouts */
};

/* What the two sides have agreed for this side's QP. */
struct cm_terms {
    uint64_t peer_guid;
    uint32_t peer_qpn;
    uint32_t send_psn;
    uint32_t receive_psn;
    uint8_t reads_in;
    uint8_t reads_out;
    uint8_t retry_count;
    uint8_t rnr_retry;
};

struct cm_options {
    uint8_t type_of_service;
    uint8_t ack_timeout;
    bool has_ack_timeout;
    bool reuses_address;
    bool takes_ipv6_only;
};

struct cm_id {
    uint32_t handle;
    uint64_t user; /* the program's name for it; 0 until a request is accepted */
    struct cm_file *file;
    struct cm_id *listener; /* until the program has read of the request */
    uint32_t events_read;
    enum cm_state state;
    enum rdma_ucm_port_space space;
    union cm_address source;
    union cm_address destination;
    struct cm_options options;
    struct cm_route route;
    struct cm_terms terms;
    int socket; /* holds its port number, and then listens or carries the connection; or -1 */
    bool is_watched;
    struct message *request; /* until a listener takes it */
    uint64_t arrival;        /* when the lack of one rejects it */
    struct timer timer;
};

extern struct table cm_ids;

/* NULL if there is no room. */
struct cm_id *id_new(struct cm_file *file, enum rdma_ucm_port_space space);
void id_free(struct cm_id *id);

static inline bool id_has_device(const struct cm_id *id)
{
    return id->route.port.number != 0;
}

static inline bool id_has_connection(const struct cm_id *id)
{
    return id->state >= CM_REQUEST_SENT;
}

#endif
