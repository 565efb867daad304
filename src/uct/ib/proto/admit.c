/* SPDX-License-Identifier: BSD-3-Clause */
/* Admits the requests that fall outside the budget, and grants the next. */
#include "uct/ib/proto/admit.h"

#include "uct/abi/keys.h"
#include "uct/ib/proto/control.h"

ucs_status_t rcx_sender_refill(rcx_sender_t *sender, rcx_pool_t *pool)
{
    ucs_status_t status = rcx_tx_refill(sender->proto->tx, pool);

    if (status == UCS_ERR_NO_RESOURCE)
        return rcx_sender_stall(sender, RCX_STALL_BUFFER);
    return status == UCS_ERR_NO_MEMORY ? rcx_fail_request(sender, status) : status;
}

bool rcx_sender_push_writes(rcx_sender_t *sender, rcx_slot_t *slot)
{
    rcx_sq_t *sq = sender->sq;

    if (sender->fence.is_loose || !sender->user.wrote_remotely ||
        sender->peer.flush_key == RCX_NO_KEY)
        return true;
    if (!rcx_post_flush_read(sender))
        return false;
    rcx_sq_stop(sq);
    sender->user.wrote_remotely = false;
    slot->wqe = rcx_sq_reserve(sq, sq->format.max_bbs);
    slot->position = sq->txwq.head;
    return slot->wqe != NULL;
}

bool rcx_sender_admit(rcx_sender_t *sender, rcx_slot_t *slot)
{
    return rcx_sender_admit_inline(sender, slot);
}

void rcx_sender_commit(rcx_sender_t *sender, const rcx_slot_t *slot, size_t bbs)
{
    rcx_sq_follow(sender->sq, slot->wqe);
    rcx_sender_commit_inline(sender, slot, bbs);
}
