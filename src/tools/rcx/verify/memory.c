/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of RDMA writes and reads. */
#include "tools/rcx/verify/memory.h"

#include "tools/rcx/verify/checks.h"

static ucs_status_t put_short(struct piece *piece)
{
    const struct side *side = piece->side;
    return uct_ep_put_short(side->ep, piece_source(piece), piece->length,
                            side->peer_window.address + piece->offset, side->peer_window.rkey);
}

static ucs_status_t put_bcopy(struct piece *piece)
{
    const struct side *side = piece->side;
    return status_of_bcopy(uct_ep_put_bcopy(side->ep, piece_pack, piece,
                                            side->peer_window.address + piece->offset,
                                            side->peer_window.rkey));
}

ucs_status_t memory_put_zcopy(struct piece *piece)
{
    return piece_put(piece, &piece->side->source, piece->side->peer_window);
}

ucs_status_t memory_get_bcopy(struct piece *piece)
{
    struct side *side = piece->side;
    return uct_ep_get_bcopy(side->ep, piece_unpack, piece, piece->length,
                            side->peer_source.address + piece->offset, side->peer_source.rkey,
                            &side->completion);
}

static ucs_status_t get_zcopy(struct piece *piece)
{
    return piece_get(piece, &piece->side->window, piece->side->peer_source);
}

static void ignore_data(void *arg, const void *data, size_t length)
{
    (void)arg, (void)data, (void)length;
}

void memory_land_puts(struct side *side)
{
    while (side_must_retry_async(
        side, uct_ep_get_bcopy(side->ep, ignore_data, NULL, 1, side->peer_source.address,
                               side->peer_source.rkey, &side->completion))) {
    }
    side_flush(side);
}

static bool exchange(struct side *side, transfer_function transfer, size_t least, size_t most)
{
    static struct pieces pieces;
    pieces_plan(&pieces, side, (struct size_range){least, most, false});
    pieces_post(&pieces, side, transfer);
    side_flush(side);
    memory_land_puts(side);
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
    return exchange(side, memory_put_zcopy, side->node.attr.cap.put.min_zcopy,
                    side->node.attr.cap.put.max_zcopy);
}

bool check_get_bcopy(struct side *side)
{
    return exchange(side, memory_get_bcopy, 1, side->node.attr.cap.get.max_bcopy);
}

bool check_get_zcopy(struct side *side)
{
    const size_t least = side->node.attr.cap.get.min_zcopy;
    return exchange(side, get_zcopy, least > 0 ? least : 1, side->node.attr.cap.get.max_zcopy);
}
