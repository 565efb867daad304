/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes of a key that come by a request: UMR, and invalidation by a peer. */
#ifndef SIM_NIC_UMR_H
#define SIM_NIC_UMR_H

#include "sim/nic/wqe.h"

/* Returns 0 or a CQE syndrome. A refused request changes nothing. */
uint8_t umr_run(const struct qp *qp, const struct wqe *wqe);

bool umr_peer_may_invalidate(const struct qp *qp, uint32_t key);
void umr_invalidate(const struct qp *qp, uint32_t key);

#endif
