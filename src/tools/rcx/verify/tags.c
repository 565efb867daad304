/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of tag matching by the adapter: each way to send, with a receive posted and without. */
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/tag_inbox.h"

typedef ucs_status_t (*send_function)(struct piece *piece, unsigned index);

static struct tag_exchange current;

/* The sends of unexpected rendezvous. The adapter never finishes those, so they are cancelled. */
static void *unfinished[MAX_PIECES];

static void on_unfinished_completion(uct_completion_t *completion)
{
    (void)completion;
    fail("a rendezvous completed although no receive had matched it");
}

static ucs_status_t send_short(struct piece *piece, unsigned index)
{
    return uct_ep_tag_eager_short(piece->side->ep, tag_of(index), piece_source(piece),
                                  piece->length);
}

static ucs_status_t send_bcopy(struct piece *piece, unsigned index)
{
    return status_of_bcopy(uct_ep_tag_eager_bcopy(
        piece->side->ep, tag_of(index), immediate_of(&current, index), piece_pack, piece, 0));
}

static ucs_status_t send_zcopy(struct piece *piece, unsigned index)
{
    struct side *side = piece->side;
    const struct gather data =
        piece_split(piece, &side->source, side->node.attr.cap.tag.eager.max_iov);
    return uct_ep_tag_eager_zcopy(side->ep, tag_of(index), immediate_of(&current, index), data.iov,
                                  data.count, 0, &side->completion);
}

static ucs_status_t send_rendezvous(struct piece *piece, unsigned index)
{
    static uct_completion_t never = {.func = on_unfinished_completion, .count = 1};
    struct side *side = piece->side;
    const bool is_expected = current.receives == RECEIVES_POSTED;
    const struct gather data = piece_split(piece, &side->source, 1);
    ucs_status_ptr_t send = uct_ep_tag_rndv_zcopy(side->ep, tag_of(index), side->source.bytes,
                                                  header_length_of(&current, index), data.iov, 1, 0,
                                                  is_expected ? &side->completion : &never);
    if (UCS_PTR_IS_ERR(send)) {
        return UCS_PTR_RAW_STATUS(send);
    }
    unfinished[index] = send;
    return is_expected ? UCS_INPROGRESS : UCS_OK;
}

static ucs_status_t send_request(struct piece *piece, unsigned index)
{
    return uct_ep_tag_rndv_request(piece->side->ep, tag_of(index), piece_source(piece),
                                   piece->length, 0);
}

static void finish_in_software(struct side *side)
{
    tag_inbox_fetch(side);
    side_meet(side);
    for (unsigned i = 0; i < current.pieces.count; i++) {
        require(uct_ep_tag_rndv_cancel(side->ep, unfinished[i]), "cancel a rendezvous");
    }
}

struct way {
    send_function send;
    enum tag_protocol protocol;
    size_t longest;
};

static void exchange(struct side *side, struct way way, enum tag_receives receives)
{
    side_begin_check(side);
    current.protocol = way.protocol;
    current.receives = receives;
    current.max_header = side_agree_on_least(side, side->node.attr.cap.tag.rndv.max_hdr);
    pieces_plan(&current.pieces, side, (struct size_range){1, way.longest, true});
    tag_inbox_open(&current, side);
    side_meet(side);

    for (unsigned i = 0; i < current.pieces.count; i++) {
        while (side_must_retry_async(side, way.send(&current.pieces.items[i], i))) {
        }
    }
    if (way.protocol == TAG_RENDEZVOUS && receives != RECEIVES_POSTED) {
        finish_in_software(side);
    }
    pieces_finish(&current.pieces, side);
}

static bool exchange_eagerly(struct side *side, enum tag_receives receives)
{
    const uct_iface_attr_t *attr = &side->node.attr;
    const struct way ways[] = {
        {send_short, TAG_EAGER_SHORT, attr->cap.tag.eager.max_short},
        {send_bcopy, TAG_EAGER, attr->cap.tag.eager.max_bcopy},
        {send_zcopy, TAG_EAGER, attr->cap.tag.eager.max_zcopy},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        exchange(side, ways[i], receives);
    }
    return true;
}

static bool exchange_rendezvous(struct side *side, enum tag_receives receives)
{
    const size_t longest = side->node.attr.cap.tag.rndv.max_zcopy;
    exchange(side, (struct way){send_rendezvous, TAG_RENDEZVOUS, longest}, receives);
    return true;
}

static bool exchange_requests(struct side *side, enum tag_receives receives)
{
    const size_t longest = side->node.attr.cap.tag.rndv.max_hdr;
    exchange(side, (struct way){send_request, TAG_REQUEST, longest}, receives);
    return true;
}

bool check_eager_expected(struct side *side)
{
    return exchange_eagerly(side, RECEIVES_POSTED);
}

bool check_eager_unexpected(struct side *side)
{
    return exchange_eagerly(side, RECEIVES_NONE);
}

bool check_rendezvous_expected(struct side *side)
{
    return exchange_rendezvous(side, RECEIVES_POSTED);
}

bool check_rendezvous_unexpected(struct side *side)
{
    return exchange_rendezvous(side, RECEIVES_NONE);
}

bool check_request_expected(struct side *side)
{
    return exchange_requests(side, RECEIVES_POSTED);
}

bool check_request_unexpected(struct side *side)
{
    return exchange_requests(side, RECEIVES_NONE);
}

bool check_receive_cancel(struct side *side)
{
    const size_t longest = side->node.attr.cap.tag.eager.max_bcopy;
    exchange(side, (struct way){send_bcopy, TAG_EAGER, longest}, RECEIVES_CANCELLED);
    return true;
}
