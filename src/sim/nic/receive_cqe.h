/* SPDX-License-Identifier: BSD-3-Clause */
/* What becomes of an arriving message, and the CQEs that say so. */
#ifndef SIM_NIC_RECEIVE_CQE_H
#define SIM_NIC_RECEIVE_CQE_H

#include "sim/nic/qp.h"

/* What was done for a packet before its turn came. */
struct head_start {
    uint32_t placed; /* bytes at its end */
    bool has_slot;   /* until someone takes it */
    struct rq_slot slot;
};

/* A run of a message's bytes. */
struct fragment {
    const struct packet *packet;
    const uint8_t *data;
    uint32_t offset;
    uint32_t length;
    struct head_start *head_start;
};

enum verdict {
    VERDICT_DONE,
    VERDICT_NOT_READY,
    VERDICT_NO_ACCESS,
    VERDICT_INVALID,
    VERDICT_TOO_LONG,   /* for the receive buffer */
    VERDICT_BAD_BUFFER, /* the receive's key is wrong */
};

static inline bool fragment_is_last(const struct fragment *fragment)
{
    return fragment->offset + fragment->length == fragment->packet->total;
}

/* Levels 0 and 1 understand each other; level 2 needs its like. */
static inline bool orderings_agree(const struct qp *qp, const struct packet *packet)
{
    return (packet->ordering == ORDERING_ALL) == (qp_ordering(qp) == ORDERING_ALL);
}

/* False if the queue is empty. */
bool receive_take_slot(const struct qp *qp, const struct fragment *fragment, struct rq_slot *slot);

/* Completes the receive of a message that will not be finished. */
void receive_give_back(const struct qp *qp, const struct rq_slot *slot);

/* A CQE's `app_op`. */
enum tag_cqe {
    TAG_CQE_CONSUMED = 0x1,
    TAG_CQE_EXPECTED = 0x2,
    TAG_CQE_UNEXPECTED = 0x3,
    TAG_CQE_NO_TAG = 0x4,
    TAG_CQE_APPEND = 0x5,
    TAG_CQE_REMOVE = 0x6,
    TAG_CQE_SYNC = 0x7,
    TAG_CQE_CONSUMED_MESSAGE = 0xa,
    TAG_CQE_RENDEZVOUS_INCOMPLETE = 0xb,
    TAG_CQE_CANCELED = 0xc,
};

/* Completes a receive for an RDMA write with immediate data. */
void receive_notification(struct qp *qp, const struct packet *packet, const struct rq_slot *slot);

/* The fields that every receive CQE of the QP has; `packet` may be NULL. */
struct completion receive_completion(const struct qp *qp, const struct packet *packet);
void receive_name_slot(struct completion *completion, const struct rq_slot *slot);
void receive_post(const struct qp *qp, const struct completion *completion);
enum verdict receive_fail(const struct qp *qp, const struct rq_slot *slot, uint8_t syndrome);

#endif
