/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of active messages, and of the connection that carries them. */
#include "tools/rcx/verify/messages.h"

#include "tools/rcx/verify/checks.h"

#include <string.h>

ucs_status_t message_send_short(struct piece *piece)
{
    uint64_t header;
    memcpy(&header, piece_source(piece), sizeof(header));
    return uct_ep_am_short(piece->side->ep, VERIFY_AM_ID, header,
                           piece_source(piece) + sizeof(header), piece->length - sizeof(header));
}

static ucs_status_t send_short_iov(struct piece *piece)
{
    const struct side *side = piece->side;
    const struct gather data = piece_split(piece, &side->source, side->node.attr.cap.am.max_iov);
    return uct_ep_am_short_iov(side->ep, VERIFY_AM_ID, data.iov, data.count);
}

ucs_status_t message_send_bcopy(struct piece *piece)
{
    return status_of_bcopy(uct_ep_am_bcopy(piece->side->ep, VERIFY_AM_ID, piece_pack, piece, 0));
}

/* Over the small sizes, the header takes every length that it may have. */
ucs_status_t message_send_zcopy(struct piece *piece)
{
    struct side *side = piece->side;
    const size_t header = piece->length * 2 / 3 % (side->node.attr.cap.am.max_hdr + 1);
    const struct piece payload = {side, piece->offset + header, piece->length - header};
    const struct gather data = piece_split(&payload, &side->source, side->node.attr.cap.am.max_iov);
    return uct_ep_am_zcopy(side->ep, VERIFY_AM_ID, piece_source(piece), header, data.iov,
                           data.count, 0, &side->completion);
}

static bool exchange(struct side *side, transfer_function send, size_t least, size_t most)
{
    static struct pieces pieces;
    pieces_plan(&pieces, side, (struct size_range){least, most, false});
    side_set_handler(side, pieces_on_message, &pieces);
    side_meet(side);
    pieces_post(&pieces, side, send);
    pieces_finish(&pieces, side);
    return true;
}

bool check_am_short(struct side *side)
{
    return exchange(side, message_send_short, sizeof(uint64_t), side->node.attr.cap.am.max_short);
}

bool check_am_short_iov(struct side *side)
{
    return exchange(side, send_short_iov, 0, side->node.attr.cap.am.max_short);
}

bool check_am_bcopy(struct side *side)
{
    return exchange(side, message_send_bcopy, 0, side->node.attr.cap.am.max_bcopy);
}

bool check_am_zcopy(struct side *side)
{
    return exchange(side, message_send_zcopy, 1, side->node.attr.cap.am.max_zcopy);
}

bool check_keepalive(struct side *side)
{
    /* Stock's DC has had none since UCX 1.18. */
    if (side->transport == TRANSPORT_DC_MLX5 &&
        !(side->node.attr.cap.flags & UCT_IFACE_FLAG_EP_CHECK)) {
        return false;
    }
    while (side_must_retry(side, uct_ep_check(side->ep, 0, NULL))) {
    }
    side_flush(side);
    return true;
}
