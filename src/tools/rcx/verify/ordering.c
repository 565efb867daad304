/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of fences and flushes: what was put before one is in place after it. */
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/memory.h"

#include <sys/param.h>

enum {
    FLAG_OFFSET = AREA_SIZE - 1, /* beyond all pieces */
    MOST_OVERWRITTEN = 256,

    /* UCT_FLUSH_FLAG_REMOTE, which older headers lack. */
    FLUSH_FLAG_REMOTE = 2,
};

static struct pieces pieces;

static void put_pieces(struct side *side)
{
    pieces_plan(&pieces, side, (struct size_range){1, side->node.attr.cap.put.max_zcopy, true});
    side_meet(side);
    pieces_post(&pieces, side, memory_put_zcopy);
}

static ucs_status_t on_fenced_message(void *arg, void *data, size_t length, unsigned flags)
{
    (void)arg;
    (void)data;
    (void)length;
    (void)flags;
    pieces_check(&pieces);
    pieces.arrived = pieces.count;
    return UCS_OK;
}

static void send_fenced_message(struct side *side)
{
    require(uct_ep_fence(side->ep, 0), "set a fence");
    while (side_must_retry(side, uct_ep_am_short(side->ep, VERIFY_AM_ID, 0, NULL, 0))) {
    }
    pieces_finish(&pieces, side);
}

/* A message follows the endpoint's fence. */
bool check_fence_message(struct side *side)
{
    side_set_handler(side, on_fenced_message, NULL);
    put_pieces(side);
    send_fenced_message(side);
    return true;
}

static void put_short(const struct piece *piece, const void *data)
{
    struct side *side = piece->side;
    while (side_must_retry(side, uct_ep_put_short(side->ep, data, piece->length,
                                                  side->peer_window.address + piece->offset,
                                                  side->peer_window.rkey))) {
    }
}

/* A put that passes its fence leaves the wrong bytes for good, so nobody need catch the moment. */
bool check_fence_overwrite(struct side *side)
{
    static const uint8_t zeros[MOST_OVERWRITTEN];
    side_set_handler(side, on_fenced_message, NULL);
    pieces_plan(
        &pieces, side,
        (struct size_range){1, MIN(side->node.attr.cap.put.max_short, sizeof(zeros)), false});
    side_meet(side);
    for (const struct piece *piece = pieces.items; piece < pieces.items + pieces.count; piece++) {
        put_short(piece, zeros);
        require(uct_ep_fence(side->ep, 0), "set a fence");
        put_short(piece, piece_source(piece));
    }
    send_fenced_message(side);
    return true;
}

/* A put follows the interface's fence, and the target watches its memory for that. */
bool check_fence_put(struct side *side)
{
    put_pieces(side);
    require(uct_iface_fence(side->node.iface, 0), "set a fence");
    while (side_must_retry(side, uct_ep_put_short(side->ep, &(uint8_t){1}, 1,
                                                  side->peer_window.address + FLAG_OFFSET,
                                                  side->peer_window.rkey))) {
    }
    while (__atomic_load_n(&side->window.bytes[FLAG_OFFSET], __ATOMIC_ACQUIRE) == 0) {
        side_poll(side);
    }
    pieces_check(&pieces);
    side_flush(side);
    return true;
}

/* The flush of an interface is remote only on rcx's RC. */
bool check_flush(struct side *side)
{
    const bool is_remote = transport_is_rcx(side->transport) && side->has_flush_key;
    put_pieces(side);
    ucs_status_t status;
    while ((status = uct_iface_flush(side->node.iface, is_remote ? FLUSH_FLAG_REMOTE : 0, NULL)) ==
               UCS_INPROGRESS ||
           status == UCS_ERR_NO_RESOURCE) {
        side_poll(side);
    }
    require(status, "flush the interface");
    if (side->completion.count != 1) {
        fail("the interface's flush ended before %d puts had", side->completion.count - 1);
    }
    if (!is_remote) {
        memory_land_puts(side);
    }
    side_meet(side);
    pieces_check(&pieces);
    return true;
}
