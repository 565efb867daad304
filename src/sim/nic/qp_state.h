/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's life: its start, its changes of state, and its end. */
#ifndef SIM_NIC_QP_STATE_H
#define SIM_NIC_QP_STATE_H

#include "sim/nic/qp.h"

bool qp_may_change(const struct qp *qp, enum ibv_qp_state state, const struct qp_attrs *attrs);

/* Each returns 0 or an errno. */
int qp_start(struct qp *qp);
int qp_modify(struct qp *qp, enum ibv_qp_state state, const struct qp_attrs *attrs);
/* Goes from RESET through INIT to RTR. */
int qp_make_receptive(struct qp *qp, const struct qp_attrs *attrs);
void qp_stop(struct qp *qp);

#endif
