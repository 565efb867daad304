/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets writes through relaxed keys pass each other, as PCI Express may. */
#ifndef SIM_NIC_REORDER_H
#define SIM_NIC_REORDER_H

#include "sim/nic/qp.h"

/* True if the write is now held back. Otherwise it may land: all that must precede it has. */
bool reorder_hold(struct qp *qp, struct mkey_piece range, const uint8_t *data);

/* Lands the QP's held writes, as any strictly ordered access does. */
void reorder_release(struct qp *qp);

/* A QP with a write that has been held long enough, or NULL. */
struct qp *reorder_find_overdue(void);

#endif
