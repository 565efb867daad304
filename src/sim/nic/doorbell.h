/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out which QPs and CQs a driver has rung the doorbell for. */
#ifndef SIM_NIC_DOORBELL_H
#define SIM_NIC_DOORBELL_H

#include "sim/nic/qp.h"
#include "sim/nic/uar.h"

/* False if memory ran out. */
bool doorbell_attach(struct qp *qp);
void doorbell_detach(struct qp *qp);
/* Forgets the record's last value, for a QP that starts again from zero. */
void doorbell_rewind(struct qp *qp);

void doorbell_take_armings(struct uar *uar);

/* Acts on the stores to every page since the last call. False if there was none. */
bool doorbell_poll_all(void);

#endif
