/* SPDX-License-Identifier: BSD-3-Clause */
/* What becomes of an endpoint and its requests when it fails, or the program gives it up. */
#ifndef RCX_RC_FAILURE_H
#define RCX_RC_FAILURE_H

#include "uct/ib/rc/ep.h"

/* As rcx_transport_t wants them. */
void rcx_rc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position);
void rcx_rc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe);
void rcx_rc_fail_all_eps(rcx_iface_t *iface);
void rcx_rc_finish_failure(rcx_iface_t *iface);
ucs_status_t rcx_rc_cancel(rcx_sender_t *sender);
ucs_status_t rcx_rc_ep_invalidate(uct_ep_h tl_ep);

/* After a transition that ends posting. */
void rcx_rc_ep_stop(rcx_rc_ep_t *ep, ucs_status_t reason);
/* Moves the QPs to the error state, where they touch no buffer. */
ucs_status_t rcx_rc_ep_halt_qps(rcx_rc_ep_t *ep);
void rcx_rc_ep_end_requests(rcx_rc_ep_t *ep, ucs_status_t status);

#endif
