/* SPDX-License-Identifier: BSD-3-Clause */
/* Aborts a batch. Each part works out from the restored ring what it must undo. */
#include "uct/ib/proto/batch.h"

void rcx_batch_drop(rcx_sender_t *sender, ucs_status_t status)
{
    if (sender->batch.state != RCX_BATCH_OPEN)
        return;

    uint64_t position = sender->sq->before_hold.head;
    sender->proto->calls->rewind(sender, position);
    rcx_sq_rewind(sender->sq);
    rcx_fc_rewind(&sender->fc, &sender->proto->fc, sender->user.messages);
    rcx_fence_rewind(&sender->fence, position);
    sender->batch.state = RCX_BATCH_DROPPED;
    if (sender->batch.error == UCS_OK)
        sender->batch.error = status;
}

void rcx_batch_resume_waiters(rcx_sq_t *sq)
{
    rcx_sender_t *sender;

    rcx_list_for_each(sender, &sq->waiters, user.in_waiters) {
        if (rcx_control_waits(sender))
            rcx_send_waiting_control(sender);
        /* Callbacks belong to progress. */
        if (sender->pending.first != NULL)
            rcx_pending_retry(&sender->proto->scheduler, &sender->pending);
    }
}
