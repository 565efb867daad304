/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport's own requests. They need room in the ring, and nothing else. */
#ifndef RCX_PROTO_CONTROL_H
#define RCX_PROTO_CONTROL_H

#include "uct/ib/proto/sender.h"

/* These give false if the ring is full, in which case its last WQE is signalled. */
bool rcx_post_keepalive(rcx_sender_t *sender, bool signalled);
bool rcx_post_flush_read(rcx_sender_t *sender);

/* Sends up to RCX_MAX_CONTROL_MESSAGE bytes, now or as soon as it can. False if memory runs out. */
bool rcx_send_control_message(rcx_sender_t *sender, const uint8_t *message, size_t length);

RCX_INLINE bool rcx_control_waits(const rcx_sender_t *sender)
{
    return sender->fc.pending != 0 || sender->control_messages != NULL;
}

/* Sends the pending grants and control messages that fit. A sender that has failed drops them. */
void rcx_send_waiting_control(rcx_sender_t *sender);

#endif
