/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the endpoints that a failure concerns. */
#ifndef RCX_RC_FAILURE_H
#define RCX_RC_FAILURE_H

#include "uct/ib/rc/ep.h"

/* As rcx_transport_t wants them. */
void rcx_rc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position);
void rcx_rc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe);
void rcx_rc_fail_all_eps(rcx_iface_t *iface);
ucs_status_t rcx_rc_halt(rcx_sender_t *sender, rcx_fault_t *fault);

#endif
