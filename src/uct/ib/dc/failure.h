/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the connection that a failure concerns, and has its DCI replaced. */
#ifndef RCX_DC_FAILURE_H
#define RCX_DC_FAILURE_H

#include "uct/ib/conn/failure.h"
#include "uct/ib/dc/parts.h"

/* For a failure that no CQE reports. */
void rcx_dc_fail_for(rcx_dc_conn_t *conn, const rcx_fault_t *fault);

/* As rcx_transport_t wants them. */
void rcx_dc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position);
void rcx_dc_fail_all_eps(rcx_iface_t *iface);
ucs_status_t rcx_dc_halt(rcx_sender_t *sender, rcx_fault_t *fault);

#endif
