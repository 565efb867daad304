/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's watch over the send WQEs and payloads that a driver has lent to the adapter. */
#ifndef SIM_STRICT_LOAN_H
#define SIM_STRICT_LOAN_H

#include "sim/nic/wqe.h"

/* A doorbell has handed over the WQEBBs from `first` to the last that is posted. */
void loans_open(struct qp *qp, uint16_t first);

/* The adapter starts a WQE, and has finished with it. Neither ends the loan. */
void loan_start(struct qp *qp, const struct wqe *wqe);
void loan_finish(struct qp *qp, const struct wqe *wqe);

/* The driver may now know that the WQEs before this WQEBB are done. */
void loans_return(struct qp *qp, uint16_t end);

/* Data has come from the peer, so the driver may now know that finished payloads have arrived. */
void loans_return_payloads(struct qp *qp);

/* Ends the loans of finished WQEs unchecked, for a QP that has failed or starts again. */
void loans_cancel(struct qp *qp);
void loans_free(struct qp *qp);

#endif
