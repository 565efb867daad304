/* SPDX-License-Identifier: BSD-3-Clause */
/* These take the slow path, so that no other request pays for them. */
#include "uct/ib/ops/window.h"

#include "uct/abi/keys.h"
#include "uct/ib/mlx5/ring/umr_wqe.h"
#include "uct/ib/proto/admit.h"

_Static_assert(sizeof(rcx_umr_wqe_t) / sizeof(rcx_bb_t) + 1 <= RCX_BLUEFLAME_BBS,
               "the room for any request holds a UMR and a NOP");

static void step_tag(rcx_window_key_t *window, int step)
{
    window->key = (window->key & ~UINT8_MAX) | (uint8_t)(window->key + step);
}

static void note_end(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    (void)cqe;
    ((rcx_window_key_t *)op->result)->requests--;
}

/* An aborted bind gives its tag back, unless another sender has bound the window since. */
static void note_end_of_bind(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    const rcx_sq_t *sq = rcx_container_of(op->owner, rcx_sender_t, user)->sq;
    rcx_window_key_t *window = op->result;

    note_end(op, cqe);
    if (sq->held && op->position >= sq->before_hold.head && window->binder == op->owner &&
        window->binds != 0) {
        window->binds--;
        step_tag(window, -1);
    }
}

static ucs_status_t check_binding(rcx_sender_t *sender, const rcx_binding_t *binding)
{
    const unsigned all = RCX_WINDOW_GET | RCX_WINDOW_PUT | RCX_WINDOW_ATOMIC;

    if (binding->length == 0 || binding->length > RCX_WINDOW_MAX_LENGTH)
        return rcx_refuse(sender, UCS_ERR_INVALID_PARAM,
                          "rcx_window_bind length %zu is outside the limits of 1 to %zu",
                          binding->length, RCX_WINDOW_MAX_LENGTH);
    if (binding->rights == 0 || (binding->rights & ~all))
        return rcx_refuse(
            sender, UCS_ERR_INVALID_PARAM,
            "rcx_window_bind rights 0x%x must be some of RCX_WINDOW_GET, _PUT and _ATOMIC",
            binding->rights);
    if (binding->memh == UCT_MEM_HANDLE_NULL)
        return rcx_refuse(sender, UCS_ERR_INVALID_PARAM, "rcx_window_bind needs a memory handle");
    return UCS_OK;
}

static size_t write_bind(rcx_umr_wqe_t *wqe, const rcx_sender_t *sender, rcx_window_key_t *window,
                         const rcx_binding_t *binding)
{
    uint8_t rights =
        (binding->rights & RCX_WINDOW_GET ? MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ : 0) |
        (binding->rights & RCX_WINDOW_PUT ? MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE : 0) |
        (binding->rights & RCX_WINDOW_ATOMIC ? MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC : 0);

    window->binds = window->binder == &sender->user ? window->binds + 1 : 1;
    window->binder = &sender->user;
    step_tag(window, 1);
    return rcx_umr_set_bind(wqe, sender->sq->txwq.qpn_word | htobe32(window->key & UINT8_MAX),
                            rights, rcx_dma((uintptr_t)binding->address, rcx_key_of(binding->memh)),
                            binding->length);
}

/* The request behind a UMR must be fenced. A NOP takes that upon itself, and brings the CQE. */
static void post_nop(rcx_sender_t *sender, rcx_window_key_t *window, rcx_send_op_finish_t *finish,
                     uct_completion_t *comp)
{
    rcx_sq_t *sq = sender->sq;
    rcx_slot_t slot = {.wqe = rcx_txwq_slot_or(&sq->txwq, 1, &sq->tx->aside),
                       .position = sq->txwq.head,
                       .kind = RCX_KIND_CONTROL};
    rcx_send_op_t *op = rcx_pool_take(&sq->tx->ops);

    op->comp = comp;
    op->finish = finish;
    op->owner = &sender->user;
    op->result = window;
    window->requests++;
    rcx_sq_track(sq, op, slot.position);
    rcx_wqe_set_ctrl(
        slot.wqe, sq->txwq.qpn_word, slot.position, 1,
        (rcx_ctrl_t){.opcode = MLX5_OPCODE_NOP,
                     .flags = RCX_WQE_SIGNALLED | MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE});
    rcx_sender_commit(sender, &slot, 1);
}

ucs_status_t rcx_post_window_change(rcx_sender_t *sender, rcx_window_key_t *window,
                                    const rcx_binding_t *binding, uct_completion_t *comp)
{
    rcx_sq_t *sq = sender->sq;
    rcx_slot_t slot = {.kind = RCX_KIND_WINDOW, .pool = &sq->tx->ops};
    rcx_ctrl_t ctrl = {.opcode = MLX5_OPCODE_UMR, .immediate = htobe32(window->key)};
    ucs_status_t status = binding != NULL ? check_binding(sender, binding) : UCS_OK;
    bool is_in_batch = sq->held;

    if (status != UCS_OK)
        return status;
    rcx_sq_stop_gathering(sq);
    if (!rcx_sender_admit(sender, &slot))
        return slot.status;

    rcx_umr_wqe_t *wqe = (rcx_umr_wqe_t *)slot.wqe;
    size_t segments =
        binding != NULL ? write_bind(wqe, sender, window, binding) : rcx_umr_set_invalidate(wqe);
    rcx_wqe_set_ctrl(slot.wqe, sq->txwq.qpn_word, slot.position, segments, ctrl);
    if (!is_in_batch)
        rcx_sq_hold(sq, &sender->user);
    rcx_sq_commit(sq, slot.kind, slot.wqe, rcx_bbs_for(segments));
    post_nop(sender, window, binding != NULL ? note_end_of_bind : note_end, comp);
    if (!is_in_batch)
        rcx_sq_release(sq);
    return UCS_INPROGRESS;
}

/* An earlier read may have to be repeated, and an earlier write may be placed late. */
static uint8_t fence_for(const rcx_plan_t *plan)
{
    return plan->reliability.ordering.level != RCX_ORDERED ? RCX_WQE_STRONG_ORDER
                                                           : plan->fence_flag | RCX_WQE_FENCE;
}

ucs_status_t rcx_post_revocation(rcx_sender_t *sender, const rcx_revocation_t *message)
{
    rcx_sq_t *sq = sender->sq;
    rcx_slot_t slot = {.kind = RCX_KIND_AM_SHORT};
    size_t length = RCX_AM_HEADER_SIZE + sizeof(message->header) + message->length;
    size_t segments = rcx_inline_wqe_segments(sq->format, 0, length);

    if (message->id > RCX_AM_ID_MASK)
        return rcx_refuse(sender, UCS_ERR_INVALID_PARAM,
                          "active message id %u exceeds the limit of %u", message->id,
                          RCX_AM_ID_MASK);
    if (message->length > RCX_AM_INVALIDATE_MAX_SHORT)
        return rcx_refuse_length(sender, "rcx_am_short_invalidate", message->length,
                                 RCX_AM_INVALIDATE_MAX_SHORT);
    rcx_sq_stop_gathering(sq);
    if (!rcx_sender_admit(sender, &slot))
        return slot.status;

    uint8_t *to = rcx_segment_set_inline(slot.wqe->body, length);
    rcx_am_header_set(to, message->id | slot.fc_bits);
    memcpy(to + RCX_AM_HEADER_SIZE, &message->header, sizeof(message->header));
    rcx_copy_short(to + RCX_AM_HEADER_SIZE + sizeof(message->header), message->payload,
                   message->length);
    rcx_wqe_set_ctrl(slot.wqe, sq->txwq.qpn_word, slot.position, segments,
                     (rcx_ctrl_t){.opcode = MLX5_OPCODE_SEND_INVAL,
                                  .flags = RCX_WQE_SOLICITED | fence_for(sq->tx->plan),
                                  .immediate = htobe32(message->key)});
    rcx_sender_commit(sender, &slot, rcx_bbs_for(segments));
    return UCS_OK;
}
