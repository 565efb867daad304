/* SPDX-License-Identifier: BSD-3-Clause */
/* What becomes of the endpoints of an initiator that breaks, and of one that is given up. */
#ifndef RCX_XRC_FAILURE_H
#define RCX_XRC_FAILURE_H

#include "uct/ib/xrc/parts.h"

/* As rcx_transport_t wants them. */
void rcx_xrc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position);
void rcx_xrc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe);
void rcx_xrc_fail_all_eps(rcx_iface_t *iface);
ucs_status_t rcx_xrc_halt(rcx_sender_t *sender, rcx_fault_t *fault);
ucs_status_t rcx_xrc_cancel(rcx_sender_t *sender);
ucs_status_t rcx_xrc_invalidate(uct_ep_h tl_ep);

/* Ends an endpoint that is being destroyed, and completes its requests as cancelled. */
void rcx_xrc_abandon(rcx_xrc_ep_t *ep);

#endif
