/* SPDX-License-Identifier: BSD-3-Clause */
/* What drives a sender from outside: its start, completions, the peer's grants, and its end. */
#ifndef RCX_PROTO_LIFECYCLE_H
#define RCX_PROTO_LIFECYCLE_H

#include "uct/ib/proto/sender.h"

void rcx_proto_init(rcx_proto_t *proto, rcx_tx_t *tx, const rcx_sender_calls_t *calls);

/* It starts as UCS_ERR_NOT_CONNECTED. This may run beside progress. */
void rcx_sender_init(rcx_sender_t *sender, rcx_proto_t *proto, rcx_sq_t *sq);

/* As rcx_tx_calls_t wants it. Sends what has been waiting, as far as resources go. */
void rcx_sender_resume(rcx_sq_user_t *user);

void rcx_sender_take_fc_bits(rcx_sender_t *sender, uint8_t bits);

ucs_status_t rcx_sender_add_pending(rcx_sender_t *sender, uct_pending_req_t *request);
/* Without a callback, each request is dropped with a warning. */
void rcx_sender_purge_pending(rcx_sender_t *sender, uct_pending_purge_callback_t purge, void *arg);

/* From now on posts return `status`. An open batch fails with `reason`. */
void rcx_sender_stop(rcx_sender_t *sender, ucs_status_t status, ucs_status_t reason);

/* For one that is stopped. Nothing refers to it afterwards, unless one of its callbacks runs. */
void rcx_sender_close(rcx_sender_t *sender);

#endif
