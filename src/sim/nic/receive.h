/* SPDX-License-Identifier: BSD-3-Clause */
/* Places arriving messages in receive buffers. */
#ifndef SIM_NIC_RECEIVE_H
#define SIM_NIC_RECEIVE_H

#include "sim/nic/receive_cqe.h"

enum verdict receive_send(struct qp *qp, const struct fragment *fragment);

/* Gives back the buffer of a message that will not be finished. */
void receive_abort(struct qp *qp);
/* Gives back every buffer of the QP's own ring. */
void receive_flush(struct qp *qp);

#endif
