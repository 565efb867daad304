/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of each atomic operation that both sides offer, posted and fetching. */
#include "tools/rcx/verify/checks.h"

#include <inttypes.h>
#include <string.h>

/* An addition of these carries between bytes and between halves. */
static const uint64_t initial = 0x0123456789abcdefU;
static const uint64_t operand = 0xf0e1d2c3b4a59687U;

static const char *const names[UCT_ATOMIC_OP_LAST] = {
    [UCT_ATOMIC_OP_ADD] = "add",   [UCT_ATOMIC_OP_AND] = "and",
    [UCT_ATOMIC_OP_OR] = "or",     [UCT_ATOMIC_OP_XOR] = "xor",
    [UCT_ATOMIC_OP_SWAP] = "swap", [UCT_ATOMIC_OP_CSWAP] = "compare-and-swap",
};

/* A word of either width. After a 32-bit operation the other half must be as it was. */
union word {
    uint32_t narrow;
    uint64_t wide;
};

struct atomic {
    uct_atomic_op_t op;
    bool is_wide;
    bool fetches;
    bool mismatches; /* compare-and-swap with the wrong value */
};

static union word word_of(uint64_t value, bool is_wide)
{
    union word word = {.wide = is_wide ? value : ~value};
    if (!is_wide) {
        word.narrow = (uint32_t)value;
    }
    return word;
}

static uint64_t result_of(struct atomic atomic)
{
    switch (atomic.op) {
    case UCT_ATOMIC_OP_ADD:
        return initial + operand;
    case UCT_ATOMIC_OP_AND:
        return initial & operand;
    case UCT_ATOMIC_OP_OR:
        return initial | operand;
    case UCT_ATOMIC_OP_XOR:
        return initial ^ operand;
    default:
        return atomic.mismatches ? initial : operand;
    }
}

static ucs_status_t post(struct side *side, struct atomic atomic, union word *fetched)
{
    const uint64_t address = side->peer_window.address;
    const uct_rkey_t rkey = side->peer_window.rkey;
    const uint64_t compare = initial + atomic.mismatches;
    uct_completion_t *completion = &side->completion;
    if (atomic.op == UCT_ATOMIC_OP_CSWAP) {
        return atomic.is_wide
                   ? uct_ep_atomic_cswap64(side->ep, compare, operand, address, rkey,
                                           &fetched->wide, completion)
                   : uct_ep_atomic_cswap32(side->ep, (uint32_t)compare, (uint32_t)operand, address,
                                           rkey, &fetched->narrow, completion);
    }
    if (atomic.fetches) {
        return atomic.is_wide ? uct_ep_atomic64_fetch(side->ep, atomic.op, operand, &fetched->wide,
                                                      address, rkey, completion)
                              : uct_ep_atomic32_fetch(side->ep, atomic.op, (uint32_t)operand,
                                                      &fetched->narrow, address, rkey, completion);
    }
    return atomic.is_wide
               ? uct_ep_atomic64_post(side->ep, atomic.op, operand, address, rkey)
               : uct_ep_atomic32_post(side->ep, atomic.op, (uint32_t)operand, address, rkey);
}

static void check_one(struct side *side, struct atomic atomic)
{
    const union word before = word_of(initial, atomic.is_wide);
    union word fetched = {.wide = ~initial};
    memcpy(side->window.bytes, &before, sizeof(before));
    side_meet(side);
    while (side_must_retry_async(side, post(side, atomic, &fetched))) {
    }
    side_flush(side);
    side_meet(side);

    union word expected = before;
    if (atomic.is_wide) {
        expected.wide = result_of(atomic);
    } else {
        expected.narrow = (uint32_t)result_of(atomic);
    }
    union word after;
    memcpy(&after, side->window.bytes, sizeof(after));
    if (after.wide != expected.wide) {
        fail("wrong data: %s left %#" PRIx64 ", not %#" PRIx64, names[atomic.op], after.wide,
             expected.wide);
    }
    if (atomic.fetches && fetched.wide != before.wide) {
        fail("wrong data: %s fetched %#" PRIx64 ", not %#" PRIx64, names[atomic.op], fetched.wide,
             before.wide);
    }
}

static bool check_width(struct side *side, bool is_wide, uint64_t posted_ops, uint64_t fetching_ops)
{
    posted_ops &= side_swap(side, posted_ops);
    fetching_ops &= side_swap(side, fetching_ops);
    for (uct_atomic_op_t op = 0; op < UCT_ATOMIC_OP_LAST; op++) {
        if (posted_ops & UCS_BIT(op)) {
            check_one(side, (struct atomic){op, is_wide, false, false});
        }
        if (fetching_ops & UCS_BIT(op)) {
            check_one(side, (struct atomic){op, is_wide, true, false});
        }
    }
    if (fetching_ops & UCS_BIT(UCT_ATOMIC_OP_CSWAP)) {
        check_one(side, (struct atomic){UCT_ATOMIC_OP_CSWAP, is_wide, true, true});
    }
    return (posted_ops | fetching_ops) != 0;
}

bool check_atomics32(struct side *side)
{
    return check_width(side, false, side->node.attr.cap.atomic32.op_flags,
                       side->node.attr.cap.atomic32.fop_flags);
}

bool check_atomics64(struct side *side)
{
    return check_width(side, true, side->node.attr.cap.atomic64.op_flags,
                       side->node.attr.cap.atomic64.fop_flags);
}
