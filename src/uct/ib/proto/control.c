/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts keepalives, reads that flush, grants and other control messages. */
#include "uct/ib/proto/control.h"

#include "uct/ib/proto/admit.h"

/* Returns where the body goes, or NULL. */
static rcx_segment_t *admit(rcx_sender_t *sender, rcx_slot_t *slot)
{
    *slot = (rcx_slot_t){.kind = RCX_KIND_CONTROL};
    if (!rcx_sender_admit(sender, slot))
        return NULL;
    return rcx_wqe_set_prefix(slot->wqe, sender->sq->format, sender->peer.prefix);
}

static void commit(rcx_sender_t *sender, const rcx_slot_t *slot, rcx_ctrl_t ctrl,
                   size_t body_segments)
{
    size_t segments = rcx_wqe_segments(sender->sq->format, body_segments);

    rcx_wqe_set_ctrl(slot->wqe, sender->sq->txwq.qpn_word, slot->position, segments, ctrl);
    rcx_sender_commit(sender, slot, rcx_bbs_for(segments));
}

/* An empty write needs no key, and the peer's software never sees it. */
bool rcx_post_keepalive(rcx_sender_t *sender, bool signalled)
{
    rcx_slot_t slot;
    rcx_segment_t *body = admit(sender, &slot);

    if (body == NULL)
        return false;
    rcx_segment_set_remote(body, 0, 0);
    commit(
        sender, &slot,
        (rcx_ctrl_t){.opcode = MLX5_OPCODE_RDMA_WRITE, .flags = signalled ? RCX_WQE_SIGNALLED : 0},
        1);
    return true;
}

/* A read cannot pass earlier writes on the peer's bus, so its response proves them done. */
bool rcx_post_flush_read(rcx_sender_t *sender)
{
    rcx_slot_t slot;
    rcx_segment_t *body = admit(sender, &slot);

    if (body == NULL)
        return false;
    rcx_segment_set_remote(&body[0], 0, sender->peer.flush_key);
    rcx_segment_set_pointer(&body[1], sender->proto->tx->sink, sizeof(uint64_t));
    commit(sender, &slot, (rcx_ctrl_t){.opcode = MLX5_OPCODE_RDMA_READ, .flags = RCX_WQE_SIGNALLED},
           2);
    return true;
}

static rcx_send_op_t *take_message(rcx_sender_t *sender)
{
    rcx_send_op_t *op = sender->control_messages;

    sender->control_messages = op->next;
    return op;
}

/* A grant alone need not be solicited: a peer that waits for one has armed for every CQE. */
static bool send_one(rcx_sender_t *sender)
{
    rcx_ctrl_t ctrl = {.opcode = MLX5_OPCODE_SEND, .flags = RCX_WQE_SOLICITED};
    size_t length = RCX_AM_HEADER_SIZE;
    rcx_slot_t slot;
    rcx_segment_t *body = admit(sender, &slot);

    if (body == NULL)
        return false;
    if (sender->fc.pending != 0 && sender->proto->fc.apart) {
        rcx_fc_take_pending(&sender->fc);
        length = sender->proto->calls->ask_for_credits(sender, body, &ctrl);
    } else if (sender->fc.pending != 0) {
        rcx_am_header_set(rcx_segment_set_inline(body, length), rcx_fc_take_pending(&sender->fc));
    } else {
        rcx_send_op_t *op = take_message(sender);

        length = op->length;
        memcpy(rcx_segment_set_inline(body, length), op->message, length);
        rcx_send_op_free(op);
    }
    if (rcx_am_header(((const rcx_inline_t *)body)->data) == RCX_FC_PURE_GRANT)
        ctrl.flags = 0;
    commit(sender, &slot, ctrl, rcx_inline_segments(length));
    return true;
}

void rcx_send_waiting_control(rcx_sender_t *sender)
{
    ucs_status_t status = rcx_sender_status(sender);

    if (status == UCS_ERR_NOT_CONNECTED) {
        /* Another thread has moved the QP to RTR, and is about to finish connecting. */
        rcx_pending_retry(&sender->proto->scheduler, &sender->pending);
    } else if (status != UCS_OK) {
        while (sender->control_messages != NULL)
            rcx_send_op_free(take_message(sender));
        sender->fc.pending = 0;
    } else {
        while (rcx_control_waits(sender) && !sender->sq->held && send_one(sender))
            ;
        if (rcx_control_waits(sender))
            rcx_sq_wait(sender->sq, &sender->user);
    }

    sender->proto->control_backlog += rcx_control_waits(sender) - sender->has_backlog;
    sender->has_backlog = rcx_control_waits(sender);
}

bool rcx_send_control_message(rcx_sender_t *sender, const uint8_t *message, size_t length)
{
    rcx_send_op_t *op = rcx_pool_get(&sender->proto->tx->ops);

    if (op == NULL)
        return false;
    memcpy(op->message, message, length);
    op->length = length;
    op->next = sender->control_messages;
    sender->control_messages = op;
    rcx_send_waiting_control(sender);
    return true;
}
