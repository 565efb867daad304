/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two ends of a connection tell each other, in place of management datagrams. */
#ifndef SIM_CM_MESSAGE_H
#define SIM_CM_MESSAGE_H

#include "sim/cm/id.h"

/* The private data that a management datagram has room for. A request's also holds addresses. */
#define REQUEST_DATA_SIZE 56
#define REPLY_DATA_SIZE   196
#define REJECT_DATA_SIZE  148

enum message_kind {
    MESSAGE_REQUEST,
    MESSAGE_REPLY,
    MESSAGE_READY,
    MESSAGE_REJECT,
    MESSAGE_DISCONNECT,
    MESSAGE_DISCONNECT_REPLY,
    /* No wire has this one. It spares the sender a minute of retries that would all be lost. */
    MESSAGE_LOST,
};

/* InfiniBand's codes. */
enum reject_reason {
    REJECT_NO_LISTENER = 8,
    REJECT_STALE = 10,
    REJECT_BY_CONSUMER = 28,
    REJECT_VENDOR_OPTION = 35,
};

struct message {
    enum message_kind kind;
    enum reject_reason reason;
    struct rdma_ucm_conn_param param;
    struct rdma_ucm_ece ece;

    /* The rest describes the sender, and `message_send` fills it in. */
    struct route headers;
    union cm_address source;
    union cm_address destination;
    struct gid gid;
    uint64_t guid;
    uint32_t receive_psn;
    uint16_t mtu;
    uint8_t packet_life;
};

enum message_arrival {
    ARRIVED,
    NONE_YET,
    PEER_GONE,
};

/* Whether a message would leave this side's port at all. */
bool message_can_leave(const struct cm_id *id);
/* False if it cannot leave. */
bool message_send(const struct cm_id *id, struct message *message);
void message_report_loss(const struct cm_id *id);
enum message_arrival message_receive(const struct cm_id *id, struct message *message);

#endif
