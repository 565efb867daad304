/* SPDX-License-Identifier: BSD-3-Clause */
/* Batches: requests that share a doorbell, and that can be taken back until it rings. */
#ifndef RCX_PROTO_BATCH_H
#define RCX_PROTO_BATCH_H

#include "uct/ib/proto/control.h"

RCX_INLINE ucs_status_t rcx_batch_open(rcx_sender_t *sender)
{
    if (rcx_unlikely(sender->batch.state != RCX_BATCH_NONE || sender->pending.running))
        return UCS_ERR_BUSY;
    if (rcx_unlikely(sender->status != UCS_OK))
        return sender->status;
    if (rcx_unlikely(sender->pending.first != NULL || sender->sq->defers_doorbell))
        return UCS_ERR_NO_RESOURCE;

    sender->batch.state = RCX_BATCH_OPEN;
    sender->batch.error = UCS_OK;
    sender->proto->open_batches++;
    rcx_sq_hold(sender->sq, &sender->user);
    return UCS_OK;
}

/* Takes back the requests of an open batch, and makes it fail with `status`. */
void rcx_batch_drop(rcx_sender_t *sender, ucs_status_t status);

/* Another user has broken its shared queue. Posts find no resources until the program closes it. */
RCX_INLINE bool rcx_batch_was_displaced(const rcx_sender_t *sender)
{
    return rcx_unlikely(sender->batch.state == RCX_BATCH_DROPPED) &&
           sender->batch.error == UCS_ERR_NO_RESOURCE;
}

/* Lets what has waited for the doorbell go on. */
void rcx_batch_resume_waiters(rcx_sq_t *sq);

RCX_INLINE ucs_status_t rcx_batch_close(rcx_sender_t *sender, bool send)
{
    ucs_status_t status = sender->batch.error;

    if (rcx_unlikely(sender->batch.state == RCX_BATCH_NONE))
        return UCS_ERR_NO_ELEM;
    if (rcx_likely(send && status == UCS_OK))
        rcx_sq_release(sender->sq);
    else
        rcx_batch_drop(sender, UCS_ERR_CANCELED);
    sender->batch.state = RCX_BATCH_NONE;
    sender->proto->open_batches--;

    if (rcx_unlikely(!rcx_list_is_empty(&sender->sq->waiters)))
        rcx_batch_resume_waiters(sender->sq);
    return send ? status : UCS_OK;
}

#endif
