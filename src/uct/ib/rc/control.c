/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport's own requests, and the receiving side of flow control. */
#include "uct/ib/rc/tags.h"
#include "uct/ib/rc/wire.h"

static bool admit(rcx_ep_t *ep, rcx_slot_t *slot)
{
    *slot = (rcx_slot_t){.kind = RCX_KIND_CONTROL};
    return rcx_ep_admit(ep, slot);
}

static void commit(rcx_ep_t *ep, const rcx_slot_t *slot, rcx_verb_t verb, size_t segments)
{
    rcx_wqe_set_control(slot->wqe, ep->txwq.qpn_word, ep->txwq.head, segments, verb);
    rcx_ep_commit(ep, slot, 1);
}

bool rcx_ep_post_control(rcx_ep_t *ep, rcx_control_kind_t kind, bool signalled)
{
    uint8_t flags = signalled ? RCX_WQE_SIGNALLED : 0;
    rcx_slot_t slot;

    if (!admit(ep, &slot))
        return false;

    switch (kind) {
    case RCX_CONTROL_NOP:
        /* The fence keeps its CQE behind the responses to earlier reads. */
        commit(ep, &slot,
               (rcx_verb_t){.opcode = MLX5_OPCODE_NOP, .flags = flags | MLX5_WQE_CTRL_FENCE}, 1);
        break;
    case RCX_CONTROL_KEEPALIVE:
        /* An empty write needs no key, and the peer's software never sees it. */
        rcx_segment_set_remote(slot.wqe->body, 0, 0);
        commit(ep, &slot, (rcx_verb_t){.opcode = MLX5_OPCODE_RDMA_WRITE, .flags = flags}, 2);
        break;
    case RCX_CONTROL_FLUSH_READ:
        /* A read cannot pass earlier writes on the peer's bus, so its response proves them done. */
        rcx_segment_set_remote(slot.wqe->body, 0, ep->flush_key);
        rcx_segment_set_pointer(&slot.wqe->body[1], rcx_ep_iface(ep)->sink, sizeof(uint64_t));
        commit(ep, &slot, (rcx_verb_t){.opcode = MLX5_OPCODE_RDMA_READ, .flags = flags}, 3);
        break;
    }
    return true;
}

static void pay(rcx_ep_t *ep, rcx_debt_t debt, uint8_t header, uint8_t flags)
{
    rcx_slot_t slot;

    if (!(ep->ledger.debts & debt) || !admit(ep, &slot))
        return;
    ep->ledger.debts &= ~debt;
    if (debt == RCX_OWES_GRANT)
        ep->ledger.grant_wanted = false;
    rcx_am_header_set(rcx_segment_set_inline(slot.wqe->body, RCX_AM_HEADER_SIZE), header);
    commit(ep, &slot, (rcx_verb_t){.opcode = MLX5_OPCODE_SEND, .flags = flags}, 2);
}

static void pay_finishes(rcx_ep_t *ep, bool send)
{
    rcx_slot_t slot;

    while (ep->finishes_owed != NULL && (!send || admit(ep, &slot))) {
        rcx_op_t *op = ep->finishes_owed;

        ep->finishes_owed = op->next;
        if (send) {
            rcx_tag_header_set(rcx_segment_set_inline(slot.wqe->body, sizeof(struct ibv_tmh)),
                               IBV_TMH_FIN, op->rendezvous.tag, op->rendezvous.sender_number);
            commit(ep, &slot, (rcx_verb_t){.opcode = MLX5_OPCODE_SEND, .flags = RCX_WQE_SOLICITED},
                   rcx_inline_wqe_segments(0, sizeof(struct ibv_tmh)));
        }
        rcx_op_free(op);
    }
    if (ep->finishes_owed == NULL)
        ep->ledger.debts &= ~RCX_OWES_FINISH;
}

static void incur(rcx_ep_t *ep, rcx_debt_t debt)
{
    ep->ledger.debts |= debt;
    ep->batch.ledger.debts |= debt;
    rcx_ep_pay_debts(ep);
}

void rcx_ep_owe_finish(rcx_ep_t *ep, uct_tag_t tag, uint32_t rendezvous)
{
    rcx_pool_t *records = &rcx_ep_iface(ep)->records;

    if (records->free == NULL && !rcx_pool_refill(records)) {
        ucs_error("rcx: %s: out of memory to answer a rendezvous from %s; stopping the connection",
                  rcx_ep_iface(ep)->port.name, rcx_address_text(&ep->peer).text);
        rcx_ep_invalidate(&ep->public_part);
        return;
    }

    rcx_op_t *op = rcx_pool_take(records);
    op->rendezvous.tag = tag;
    op->rendezvous.sender_number = rendezvous;
    op->next = ep->finishes_owed;
    ep->finishes_owed = op;
    incur(ep, RCX_OWES_FINISH);
}

/* A peer asks only once, so a grant that finds no room is kept until it does. */
void rcx_ep_pay_debts(rcx_ep_t *ep)
{
    ucs_status_t error = __atomic_load_n(&ep->error, __ATOMIC_ACQUIRE);

    if (error == UCS_ERR_NOT_CONNECTED) {
        /* Another thread has moved the QP to RTR, and is about to finish connecting. */
        rcx_ep_wait_on_iface(ep);
    } else if (error != UCS_OK) {
        pay_finishes(ep, false);
        ep->ledger.debts = 0;
    } else if (!ep->held) {
        pay(ep, RCX_OWES_GRANT, RCX_FLOW_PURE_GRANT, 0);
        pay(ep, RCX_OWES_REQUEST, RCX_FLOW_PURE_REQUEST, RCX_WQE_SOLICITED);
        pay_finishes(ep, true);
    }

    bool owing = ep->ledger.debts != 0;
    rcx_ep_iface(ep)->eps_owing += owing - ep->owing;
    ep->owing = owing;
}

void rcx_ep_take_flow_bits(rcx_ep_t *ep, uint8_t bits)
{
    bool pure = (bits & RCX_FLOW_PURE_GRANT) == RCX_FLOW_PURE_GRANT;
    bool granted = pure ? bits != RCX_FLOW_PURE_REQUEST : bits & RCX_FLOW_GRANT;

    /* What happens here is no part of an open batch, and must outlive an abort. */
    ep->heard_from = true;
    if (granted) {
        rcx_ep_settle(ep);
        ep->ledger.credits = ep->batch.ledger.credits = rcx_ep_iface(ep)->plan.window;
        /* The budget was cut to the old thresholds, and might now run past the new. */
        ep->stop[RCX_LANE_MESSAGE] = ep->held_stop[RCX_LANE_MESSAGE] = 0;
    }
    if (!pure && (bits & RCX_FLOW_SOFT_REQUEST)) {
        ep->ledger.grant_wanted = ep->batch.ledger.grant_wanted = true;
        ep->stop[RCX_LANE_MESSAGE] = ep->held_stop[RCX_LANE_MESSAGE] = 0;
    }
    if (pure ? !granted : bits & RCX_FLOW_HARD_REQUEST)
        incur(ep, RCX_OWES_GRANT);
    if (granted && ep->pending != NULL)
        rcx_ep_resume(ep);
}
