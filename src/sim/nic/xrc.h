/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC: an initiator's requests each name an SRQ, in any process of its target's host. */
#ifndef SIM_NIC_XRC_H
#define SIM_NIC_XRC_H

#include "sim/nic/qp.h"

extern const struct qp_ops xrc_initiator_ops, xrc_target_ops;

/* Before any XRC object is made. Returns 0 or an errno, as do the next that return an int. */
int xrc_start(void);
/* As the adapter stops, or in the child of a fork. */
void xrc_stop(void);

/* The number has the process's node in its high byte. */
int xrc_srq_add(struct rq *rq, uint32_t *number);
void xrc_srq_remove(const struct rq *rq);

/* A handle on a target is a QP that is in no table, and whose state is only a copy. */
void xrc_handle_add(struct qp *handle);
void xrc_handle_remove(struct qp *handle);
void xrc_handle_refresh(struct qp *handle);
int xrc_handle_modify(struct qp *handle, enum ibv_qp_state state, const struct qp_attrs *attrs);

#endif
