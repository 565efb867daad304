/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving half of a reliable connection. */
#ifndef SIM_NIC_RESPONDER_H
#define SIM_NIC_RESPONDER_H

#include "sim/nic/receive_cqe.h"

void responder_start(struct qp *qp, uint32_t first_psn);
void responder_receive(struct qp *qp, const struct packet *packet, struct head_start *head_start);

#endif
