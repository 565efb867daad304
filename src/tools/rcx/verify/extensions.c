/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of what <rcx/rcx.h> adds: batches, and puts that notify their target. */
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/messages.h"

enum {
    LONGEST_BATCH = 32,
};

static struct pieces pieces;

/* Posts up to `count` pieces from `next` on, and returns how many the endpoint took. */
static unsigned fill_batch(struct side *side, unsigned next, unsigned count)
{
    while (side_must_retry(side, side->node.rcx.batch_start(side->ep))) {
    }
    unsigned taken = 0;
    for (; taken < count && next + taken < pieces.count; taken++) {
        const ucs_status_t status = message_send_bcopy(&pieces.items[next + taken]);
        if (status == UCS_ERR_NO_RESOURCE) {
            break;
        }
        require(status, "post in a batch");
    }
    return taken;
}

/* Each batch is first aborted, then posted again: the peer must get every piece once. */
bool check_batch(struct side *side)
{
    pieces_plan(&pieces, side, (struct size_range){0, side->node.attr.cap.am.max_bcopy, false});
    side_set_handler(side, pieces_on_message, &pieces);
    side_meet(side);

    for (unsigned next = 0, round = 0; next < pieces.count; round++) {
        const unsigned count = round % LONGEST_BATCH + 1;

        fill_batch(side, next, count);
        require(side->node.rcx.batch_abort(side->ep), "abort a batch");
        next += fill_batch(side, next, count);
        require(side->node.rcx.batch_complete(side->ep), "complete a batch");
        side_poll(side);
    }
    pieces_finish(&pieces, side);
    return true;
}

static void on_notification(void *arg, uct_ep_h ep, uint32_t immediate, size_t length)
{
    const struct side *side = arg;
    uct_ep_h expected = side->transport == TRANSPORT_RCX_XRC ? NULL : side->ep;
    if (ep != expected || immediate != pieces.arrived || immediate >= pieces.count ||
        length != pieces.items[immediate].length) {
        fail("notification %u, of %zu bytes, arrived where number %u was due", immediate, length,
             pieces.arrived);
    }
    piece_check(&pieces.items[pieces.arrived++]);
}

static ucs_status_t put_and_notify(struct side *side, uint32_t index)
{
    const struct piece *piece = &pieces.items[index];
    const uint64_t address = side->peer_window.address + piece->offset;
    if (piece->length <= RCX_PUT_NOTIFY_MAX_SHORT) {
        return side->node.rcx.put_notify_short(side->ep, piece_source(piece), piece->length,
                                               address, side->peer_window.rkey, index);
    }
    const struct gather data = piece_split(piece, &side->source, side->node.attr.cap.put.max_iov);
    return side->node.rcx.put_notify_zcopy(side->ep, data.iov, data.count, address,
                                           side->peer_window.rkey, index, &side->completion);
}

bool check_put_notify(struct side *side)
{
    if (transport_is_dc(side->transport)) {
        return false;
    }
    pieces_plan(&pieces, side, (struct size_range){0, side->node.attr.cap.put.max_zcopy, false});
    require(side->node.rcx.set_notify_handler(side->node.iface, on_notification, side),
            "set the handler of notifications");
    side_meet(side);
    for (uint32_t index = 0; index < pieces.count; index++) {
        while (side_must_retry_async(side, put_and_notify(side, index))) {
        }
    }
    pieces_finish(&pieces, side);
    return true;
}
