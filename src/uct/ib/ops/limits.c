/* SPDX-License-Identifier: BSD-3-Clause */
/* Works out the limits of an interface. */
#include "uct/ib/ops/limits.h"

/* NCCL's plugin needs short messages of 280 bytes, with or without device memory. */
enum {
    SHORT_SEND_THROUGH_HOST = 320
};

static rcx_atomic_offer_t offer_atomics(const rcx_caps_t *caps, unsigned size)
{
    const rcx_atomic_caps_t *atomics = &caps->atomics;
    uint64_t add = UCS_BIT(UCT_ATOMIC_OP_ADD);
    uint64_t bitwise =
        UCS_BIT(UCT_ATOMIC_OP_AND) | UCS_BIT(UCT_ATOMIC_OP_OR) | UCS_BIT(UCT_ATOMIC_OP_XOR);
    uint64_t compare_swap = UCS_BIT(UCT_ATOMIC_OP_CSWAP);
    uint64_t fetch =
        (atomics->plain_sizes & size ? add | compare_swap : 0) |
        (atomics->masked_sizes & size ? add | compare_swap | bitwise | UCS_BIT(UCT_ATOMIC_OP_SWAP)
                                      : 0);

    /* PCI atomics promise coherence with the CPU, which holds only for those that the bus has. */
    if (rcx_caps_have_pci_atomics(caps))
        fetch &= (atomics->pci_add_sizes & size ? add : 0) |
                 (atomics->pci_swap_sizes & size ? compare_swap : 0);
    return (rcx_atomic_offer_t){fetch & (add | bitwise), fetch};
}

/* It must fit beside unsignalled requests, and in the CQ entries that idle queues leave spare. */
static uint32_t longest_list(const rcx_tx_t *tx)
{
    rcx_wqe_format_t format = tx->format;
    size_t bbs = rcx_bbs_for(rcx_wqe_segments(format, format.slack + 2));
    uint64_t entries = rcx_max(tx->cq.plenty / 2, RCX_RESERVED_SIGNAL_INTERVAL / 2);

    return rcx_max(rcx_min(tx->max_in_flight / 2, entries) / bbs, 1);
}

void rcx_limits_init(rcx_limits_t *limits, rcx_tx_t *tx)
{
    const rcx_plan_t *plan = tx->plan;
    uint32_t on_device = rcx_min(tx->device_slot_size, plan->segment_size);
    uint32_t message = tx->adapter->port->max_message;
    uint32_t short_send =
        rcx_max(rcx_max(on_device, SHORT_SEND_THROUGH_HOST), rcx_max_inline(tx->format, 0));

    *limits = (rcx_limits_t){
        .short_send = rcx_min(short_send, plan->segment_size),
        .short_put = rcx_max(on_device, rcx_max_inline(tx->format, 1)),
        .bcopy = plan->segment_size,
        .tag_bcopy = plan->tag_segment_size,
        .tag_zcopy = plan->strides > 1 ? message : plan->segment_size,
        .message = message,
        .list = longest_list(tx),
        .shortest_get = plan->tx.scatter + 1,
        .get = plan->max_get,
        .atomics32 = offer_atomics(tx->adapter->caps, 4),
        .atomics64 = offer_atomics(tx->adapter->caps, 8),
        .tag_buffers = plan->strides > 1 ? &tx->tag_buffers : &tx->buffers,
    };
}
