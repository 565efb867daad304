/* SPDX-License-Identifier: BSD-3-Clause */
/* Flush, fence and keepalive, of one sender or of all. */
#ifndef RCX_PROTO_FLUSH_H
#define RCX_PROTO_FLUSH_H

#include "uct/ib/proto/sender.h"

ucs_status_t rcx_sender_flush(rcx_sender_t *sender, unsigned flags, uct_completion_t *comp);
ucs_status_t rcx_proto_flush(rcx_proto_t *proto, unsigned flags, uct_completion_t *comp);

/* Whether there is a request to wait for. If so, the newest is signalled. */
bool rcx_sender_start_flush(rcx_sender_t *sender);

RCX_INLINE void rcx_sender_fence(rcx_sender_t *sender)
{
    /* Whoever holds the budget gets it back on its next post. */
    rcx_fence_raise(&sender->fence);
    rcx_sq_revoke_budget(sender->sq);
}

void rcx_proto_fence(rcx_proto_t *proto);

ucs_status_t rcx_sender_check(rcx_sender_t *sender, unsigned flags, uct_completion_t *comp);

#endif
