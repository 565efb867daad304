/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of fences and flushes: what was put before one is in place after it. */
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/memory.h"

enum {
    FLAG_OFFSET = AREA_SIZE - 1, /* beyond all pieces */

    /* UCT_FLUSH_FLAG_REMOTE, which older headers lack. */
    FLUSH_FLAG_REMOTE = 2,
    FLUSH_FLAG_REMOTE_SINCE_MINOR = 14,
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

/* A message follows the endpoint's fence. */
bool check_fence_message(struct side *side)
{
    side_set_handler(side, on_fenced_message, NULL);
    put_pieces(side);
    require(uct_ep_fence(side->ep, 0), "set a fence");
    while (side_must_retry(side, uct_ep_am_short(side->ep, VERIFY_AM_ID, 0, NULL, 0))) {
    }
    pieces_finish(&pieces, side);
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

/* Stock fails a remote flush where the peer has no key for it, so only rcx asks for one. */
bool check_flush(struct side *side)
{
    const bool is_remote =
        transport_is_rcx(side->transport) && UCT_VERNO_MINOR >= FLUSH_FLAG_REMOTE_SINCE_MINOR;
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
    side_meet(side);
    pieces_check(&pieces);
    return true;
}
