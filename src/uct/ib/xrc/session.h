/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving side: a session for each endpoint that sends here, with its target and credits. */
#ifndef RCX_XRC_SESSION_H
#define RCX_XRC_SESSION_H

#include "uct/ib/xrc/parts.h"

/* Needs the lock. The datagram is a call, a rest or a close. */
void rcx_xrc_serve_caller(rcx_xrc_iface_t *xrc, const rcx_xrc_datagram_t *call, uint32_t ud_qpn);

/* For the worker. */
void rcx_xrc_grant(rcx_rx_t *rx, const rcx_cqe_t *cqe, const uint8_t *message, size_t length);
void rcx_xrc_deepen_queue(rcx_xrc_iface_t *xrc);
void rcx_xrc_close_sessions(rcx_xrc_iface_t *xrc);

#endif
