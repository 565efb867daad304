/* SPDX-License-Identifier: BSD-3-Clause */
/* Places arriving messages in receive buffers, and completes those. */
#ifndef SIM_NIC_RECEIVE_H
#define SIM_NIC_RECEIVE_H

#include "sim/nic/qp.h"

/* A run of a message's bytes. */
struct fragment {
    const struct packet *packet;
    const uint8_t *data;
    uint32_t offset;
    uint32_t length;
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

enum verdict receive_send(struct qp *qp, const struct fragment *fragment);

/* Completes a receive for an RDMA write with immediate data. */
void receive_notification(struct qp *qp, const struct packet *packet, const struct rq_slot *slot);

/* The fields that every receive CQE of the QP has; `packet` may be NULL. */
struct completion receive_completion(const struct qp *qp, const struct packet *packet);
void receive_post(const struct qp *qp, const struct completion *completion);
enum verdict receive_fail(const struct qp *qp, const struct rq_slot *slot, uint8_t syndrome);

/* Gives back the buffer of a message that will not be finished. */
void receive_abort(struct qp *qp);
/* Gives back every buffer of the QP's own ring. */
void receive_flush(struct qp *qp);

#endif
