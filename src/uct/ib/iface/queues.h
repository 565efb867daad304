/* SPDX-License-Identifier: BSD-3-Clause */
/* An interface's queues, made through DEVX where that works and through verbs otherwise. */
#ifndef RCX_IFACE_QUEUES_H
#define RCX_IFACE_QUEUES_H

#include "uct/ib/iface/iface.h"

/* Also makes the plan, which depends on the way. */
ucs_status_t rcx_iface_open_queues(rcx_iface_t *iface, const uct_iface_params_t *params,
                                   const rcx_settings_t *settings, rcx_fault_t *fault);
void rcx_iface_close_queues(rcx_iface_t *iface);

rcx_qp_spec_t rcx_iface_qp_spec(const rcx_iface_t *iface, const rcx_send_cq_t *cq, uint32_t bbs);

#endif
