/* SPDX-License-Identifier: BSD-3-Clause */
/* What becomes of a connection and its requests when it fails, or the program gives it up. */
#ifndef RCX_CONN_FAILURE_H
#define RCX_CONN_FAILURE_H

#include "uct/ib/conn/diagnosis.h"

/* Of an error CQE. */
ucs_status_t rcx_status_of(const rcx_cqe_t *cqe);

/* Completes its requests and calls its error handler. False if it was past failing. */
bool rcx_conn_fail(rcx_conn_t *conn, rcx_symptom_t symptom);

/* After a transition that ends posting. */
void rcx_conn_stop(rcx_conn_t *conn, ucs_status_t reason);
/* Moves its QPs to the error state, where they touch no buffer. */
ucs_status_t rcx_conn_halt(rcx_conn_t *conn);
void rcx_conn_end_requests(rcx_conn_t *conn, ucs_status_t status);
ucs_status_t rcx_conn_invalidate(rcx_conn_t *conn);

/* As rcx_sender_flush, but it also learns whether UCP handles a failure. */
ucs_status_t rcx_conn_flush(rcx_conn_t *conn, unsigned flags, uct_completion_t *comp);

/* As rcx_transport_t wants them. */
void rcx_finish_failure(rcx_iface_t *iface);
ucs_status_t rcx_conn_cancel(rcx_sender_t *sender);
void rcx_conn_rewind(rcx_sender_t *sender, uint64_t position);

#endif
