/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of RDMA writes and reads. */
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/pieces.h"

#include <string.h>

typedef ucs_status_t (*transfer_function)(struct piece *piece);

static uint64_t in_peer_window(const struct piece *piece)
{
    return piece->side->peer_window.address + piece->offset;
}

static uint64_t in_peer_source(const struct piece *piece)
{
    return piece->side->peer_source.address + piece->offset;
}

static ucs_status_t put_short(struct piece *piece)
{
    const struct side *side = piece->side;
    return uct_ep_put_short(side->ep, piece_source(piece), piece->length, in_peer_window(piece),
                            side->peer_window_rkey);
}

static ucs_status_t put_bcopy(struct piece *piece)
{
    const struct side *side = piece->side;
    const ssize_t packed = uct_ep_put_bcopy(side->ep, piece_pack, piece, in_peer_window(piece),
                                            side->peer_window_rkey);
    return packed < 0 ? (ucs_status_t)packed : UCS_OK;
}

static ucs_status_t put_zcopy(struct piece *piece)
{
    struct side *side = piece->side;
    uct_iov_t iov[2];
    const size_t count = piece_split(piece, &side->source, iov);
    return uct_ep_put_zcopy(side->ep, iov, count, in_peer_window(piece), side->peer_window_rkey,
                            &side->completion);
}

static void unpack(void *piece, const void *data, size_t length)
{
    memcpy(piece_window(piece), data, length);
}

static ucs_status_t get_bcopy(struct piece *piece)
{
    struct side *side = piece->side;
    return uct_ep_get_bcopy(side->ep, unpack, piece, piece->length, in_peer_source(piece),
                            side->peer_source_rkey, &side->completion);
}

static ucs_status_t get_zcopy(struct piece *piece)
{
    struct side *side = piece->side;
    uct_iov_t iov[2];
    const size_t count = piece_split(piece, &side->window, iov);
    return uct_ep_get_zcopy(side->ep, iov, count, in_peer_source(piece), side->peer_source_rkey,
                            &side->completion);
}

static void post_all(struct pieces *pieces, struct side *side, transfer_function transfer)
{
    for (unsigned i = 0; i < pieces->count; i++) {
        while (side_must_retry_async(side, transfer(&pieces->items[i]))) {
        }
    }
}

static bool exchange(struct side *side, transfer_function transfer, size_t least, size_t most)
{
    static struct pieces pieces;
    pieces_plan(&pieces, side, (struct size_range){least, most, false});
    post_all(&pieces, side, transfer);
    side_flush(side);
    side_meet(side);
    pieces_check(&pieces);
    return true;
}

bool check_put_short(struct side *side)
{
    return exchange(side, put_short, 0, side->node.attr.cap.put.max_short);
}

bool check_put_bcopy(struct side *side)
{
    return exchange(side, put_bcopy, 0, side->node.attr.cap.put.max_bcopy);
}

bool check_put_zcopy(struct side *side)
{
    return exchange(side, put_zcopy, side->node.attr.cap.put.min_zcopy,
                    side->node.attr.cap.put.max_zcopy);
}

bool check_get_bcopy(struct side *side)
{
    return exchange(side, get_bcopy, 1, side->node.attr.cap.get.max_bcopy);
}

bool check_get_zcopy(struct side *side)
{
    const size_t least = side->node.attr.cap.get.min_zcopy;
    return exchange(side, get_zcopy, least > 0 ? least : 1, side->node.attr.cap.get.max_zcopy);
}

static ucs_status_t on_fenced_message(void *arg, void *data, size_t length, unsigned flags)
{
    (void)data;
    (void)length;
    (void)flags;
    struct pieces *pieces = arg;
    pieces_check(pieces);
    pieces->arrived = pieces->count;
    return UCS_OK;
}

/* Data that was put before a fence must be in place when a message sent after it arrives. */
bool check_fence(struct side *side)
{
    static struct pieces pieces;
    pieces_plan(&pieces, side, (struct size_range){1, side->node.attr.cap.put.max_zcopy, true});
    side_set_handler(side, on_fenced_message, &pieces);
    side_meet(side);

    post_all(&pieces, side, put_zcopy);
    require(uct_ep_fence(side->ep, 0), "set a fence");
    while (side_must_retry(side, uct_ep_am_short(side->ep, VERIFY_AM_ID, 0, NULL, 0))) {
    }
    pieces_finish(&pieces, side);
    return true;
}
