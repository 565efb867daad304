/* SPDX-License-Identifier: BSD-3-Clause */
/* Unreliable datagram QPs. */
#ifndef SIM_NIC_DATAGRAM_H
#define SIM_NIC_DATAGRAM_H

#include "sim/nic/qp.h"

/* False if there was nothing to send. */
bool datagram_send(struct qp *qp);
void datagram_receive(struct qp *qp, const struct packet *packet);

#endif
