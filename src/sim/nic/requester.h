/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending half of a reliable connection. */
#ifndef SIM_NIC_REQUESTER_H
#define SIM_NIC_REQUESTER_H

#include "sim/nic/receive_cqe.h"

/* Sends what the window allows. False if it could do nothing. */
bool requester_send(struct qp *qp);
void requester_receive(struct qp *qp, const struct packet *packet, struct head_start *head_start);

void requester_expire(struct qp *qp);

/* Whether nothing is in flight but messages that have met an RNR since this round. */
bool requester_all_settled(uint64_t round);

#endif
