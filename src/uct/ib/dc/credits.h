/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow control on DC, by stock's protocol. A target has no endpoint for a sender, so nothing rides
 * on messages: the sender asks in a message of its own, which says where the grant is to go.
 */
#ifndef RCX_DC_CREDITS_H
#define RCX_DC_CREDITS_H

#include "uct/ib/dc/parts.h"

void rcx_dc_credits_init(rcx_dc_iface_t *dc);

/* Of a new endpoint. */
uint16_t rcx_dc_first_credits(const rcx_dc_iface_t *dc);

/* Whether the next has something to look at. For any thread. */
bool rcx_dc_requests_are_due(const rcx_dc_iface_t *dc);
/* Repeats the old requests that hold something up. */
void rcx_dc_repeat_requests(rcx_dc_iface_t *dc);

/* As rcx_transport_t wants them. */
size_t rcx_dc_ask_for_credits(rcx_sender_t *sender, rcx_segment_t *body, rcx_ctrl_t *ctrl);
void rcx_dc_take_fc_message(rcx_rx_t *rx, const rcx_cqe_t *cqe, const uint8_t *message,
                            size_t length);

#endif
