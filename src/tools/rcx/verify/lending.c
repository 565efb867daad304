/* SPDX-License-Identifier: BSD-3-Clause */
/* The check of windows: memory is lent and taken back, and the old key then changes no byte. */
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/pieces.h"

#include <string.h>

enum {
    LONGEST = 1 << 16,
};

struct loan {
    struct side *side;
    rcx_window_h window;
    bool lends;
    bool is_revoked_by_peer;
    bool is_back;
    uct_rkey_t rkey;
};

static struct pieces pieces;

static ucs_status_t on_return(void *arg, void *data, size_t length, unsigned flags)
{
    (void)data, (void)length, (void)flags;
    struct loan *loan = arg;
    const struct node *node = &loan->side->node;
    uct_rkey_t revoked = UCT_INVALID_RKEY;
    node->rcx.revoked_key(node->iface, &revoked);
    if (revoked != (loan->is_revoked_by_peer ? loan->rkey : UCT_INVALID_RKEY)) {
        fail("the handler was told of a wrong key");
    }
    pieces_check(&pieces);
    loan->is_back = true;
    return UCS_OK;
}

static void lend(struct loan *loan)
{
    struct side *side = loan->side;
    const struct rcx_calls *rcx = &side->node.rcx;
    const rcx_binding_t binding = {side->window.bytes, AREA_SIZE, side->window.memh,
                                   RCX_WINDOW_PUT};
    while (side_must_retry_async(
        side, rcx->window_bind(side->ep, loan->window, &binding, &loan->rkey, &side->completion))) {
    }
    side_flush(side);
    side_swap(side, loan->rkey);
    while (!loan->is_back) {
        side_poll(side);
    }
    while (!loan->is_revoked_by_peer &&
           side_must_retry_async(
               side, rcx->window_invalidate(side->ep, loan->window, &side->completion))) {
    }
    side_flush(side);
    memset(side->window.bytes, 0, AREA_SIZE);
}

static void borrow(struct loan *loan)
{
    struct side *side = loan->side;
    const struct remote_region lent = {side->peer_window.address, loan->rkey = side_swap(side, 0)};
    for (unsigned i = 0; i < pieces.count; i++) {
        while (side_must_retry_async(side, piece_put(&pieces.items[i], &side->source, lent))) {
        }
    }
    require(uct_ep_fence(side->ep, 0), "fence");
    while (side_must_retry(side, loan->is_revoked_by_peer
                                     ? side->node.rcx.am_short_invalidate(side->ep, VERIFY_AM_ID, 0,
                                                                          NULL, 0, loan->rkey)
                                     : uct_ep_am_short(side->ep, VERIFY_AM_ID, 0, NULL, 0))) {
    }
    side_flush(side);
}

static void try_old_key(const struct loan *loan)
{
    struct side *side = loan->side;
    side->node.doomed_ep = side->ep;
    side_meet(side);
    if (!loan->lends) {
        require(uct_ep_put_short(side->ep, side->source.bytes, 1, side->peer_window.address,
                                 loan->rkey),
                "post");
        while (side->node.doomed_ep != NULL && uct_ep_flush(side->ep, 0, NULL) != UCS_OK) {
            side_poll(side);
        }
        if (side->node.doomed_ep != NULL) {
            fail("a key that was revoked still works");
        }
    }
    side_meet(side);
    if (side->window.bytes[0] != 0) {
        fail("wrong data: a put with a revoked key has changed a byte");
    }
}

/* The old key breaks the connection, so each loan has one of its own. */
static void make_loan(struct loan loan)
{
    struct side *side = loan.side;
    uct_ep_h usual = side->ep;
    struct ep_address address;
    side->ep = node_create_ep(&side->node, &address);
    channel_send(side->channel, &address, sizeof(address));
    channel_receive(side->channel, &address, sizeof(address));
    node_connect(&side->node, &side->ep, &address);
    side_set_handler(side, on_return, &loan);
    side_meet(side);
    (loan.lends ? lend : borrow)(&loan);
    try_old_key(&loan);
    uct_ep_destroy(side->ep);
    side->node.doomed_ep = NULL;
    side->ep = usual;
}

bool check_window(struct side *side)
{
    rcx_window_h window = NULL;
    const ucs_status_t status = side->node.rcx.window_create(side->node.iface, &window);
    require(status == UCS_ERR_UNSUPPORTED ? UCS_OK : status, "create a window");
    const bool is_offered = side_agree_on_least(side, window != NULL);
    pieces_plan(&pieces, side, (struct size_range){1, LONGEST, true});
    for (unsigned turn = 0; is_offered && turn < 4; turn++) {
        make_loan((struct loan){side, window, .lends = turn % 2 == side->rank,
                                .is_revoked_by_peer = turn < 2});
    }
    if (window != NULL) {
        require(side->node.rcx.window_destroy(window), "destroy a window");
    }
    return is_offered;
}
