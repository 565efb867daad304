/* SPDX-License-Identifier: BSD-3-Clause */
/* The states of a connection, and what a peer's message or its silence does to each. */
#ifndef SIM_CM_HANDSHAKE_H
#define SIM_CM_HANDSHAKE_H

#include "sim/cm/message.h"

/* Enters a state, and starts its timer if it has one. */
void handshake_enter(struct cm_id *id, enum cm_state state);
/* Sends a message that the peer must answer, and enters the state that waits for that. */
void handshake_ask(struct cm_id *id, struct message *message, enum cm_state waiting);
/* Sends one that gets no answer. */
void handshake_tell(struct cm_id *id, struct message *message, enum cm_state next);
void handshake_establish_passive(struct cm_id *id);

void handshake_receive(struct cm_id *id, const struct message *message);
/* A rejection from the peer's kernel, which here has no process to send it. */
void handshake_reject_here(struct cm_id *id, enum reject_reason reason);
void handshake_peer_gone(struct cm_id *id);
void handshake_expire(struct cm_id *id);

/* The exponent of a QP's timeout on this route: there and back, and the adapter's delay. */
uint8_t handshake_ack_timeout(const struct cm_route *route);

#endif
