/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets packets overtake one that adaptive routing has sent a longer way. */
#ifndef SIM_NIC_DETOUR_H
#define SIM_NIC_DETOUR_H

#include "sim/nic/receive_cqe.h"

/* Deals with a packet in its turn. */
typedef void (*packet_server)(struct qp *qp, const struct packet *packet,
                              struct head_start *head_start);

/* Each hands the packet to `serve`, at once or later, and always in the order of sending. */
void detour_request(struct qp *qp, const struct packet *packet, packet_server serve);
void detour_answer(struct qp *qp, const struct packet *packet, packet_server serve);

void detour_run_timers(void);

/* Loses the packets of a QP that has failed or starts again, and gives back their receives. */
void detour_drop(struct qp *qp);

#endif
