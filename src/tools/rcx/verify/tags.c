/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of tag matching by the adapter. A piece's tag is its place in the plan. */
#include "tools/rcx/support/adapter.h"
#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/pieces.h"

#include <string.h>

typedef ucs_status_t (*send_function)(struct piece *piece, uct_tag_t tag);

struct receive {
    uct_tag_context_t context;
    const struct piece *piece;
};

static struct pieces pieces;
static struct receive receives[MAX_PIECES];
static bool receives_are_posted;

static ucs_status_t send_short(struct piece *piece, uct_tag_t tag)
{
    return uct_ep_tag_eager_short(piece->side->ep, tag, piece_source(piece), piece->length);
}

static ucs_status_t send_bcopy(struct piece *piece, uct_tag_t tag)
{
    const ssize_t packed = uct_ep_tag_eager_bcopy(piece->side->ep, tag, 0, piece_pack, piece, 0);
    return packed < 0 ? (ucs_status_t)packed : UCS_OK;
}

static ucs_status_t send_zcopy(struct piece *piece, uct_tag_t tag)
{
    uct_iov_t iov[2];
    const size_t count = piece_split(piece, &piece->side->source, iov);
    return uct_ep_tag_eager_zcopy(piece->side->ep, tag, 0, iov, count, 0, &piece->side->completion);
}

static ucs_status_t send_rendezvous(struct piece *piece, uct_tag_t tag)
{
    struct side *side = piece->side;
    const uct_iov_t iov = {.buffer = side->source.bytes + piece->offset,
                           .length = piece->length,
                           .memh = side->source.memh,
                           .count = 1};
    ucs_status_ptr_t operation =
        uct_ep_tag_rndv_zcopy(side->ep, tag, &tag, sizeof(tag), &iov, 1, 0, &side->completion);
    return UCS_PTR_IS_ERR(operation) ? UCS_PTR_RAW_STATUS(operation) : UCS_INPROGRESS;
}

static ucs_status_t on_unexpected(void *arg, void *data, size_t length, unsigned flags,
                                  uct_tag_t tag, uint64_t immediate, void **context)
{
    (void)arg;
    (void)immediate;
    (void)context;
    if (receives_are_posted) {
        fail("a message was not matched with the receive that was posted for it");
    }
    if ((flags & UCT_CB_PARAM_FLAG_FIRST) && tag != pieces.arrived) {
        fail("a message came with tag %llu where %u was due", (unsigned long long)tag,
             pieces.arrived);
    }
    pieces_receive(&pieces, data, length, !(flags & UCT_CB_PARAM_FLAG_MORE));
    return UCS_OK;
}

static ucs_status_t on_unexpected_rendezvous(void *arg, unsigned flags, uint64_t tag,
                                             const void *header, unsigned header_length,
                                             uint64_t address, size_t length, const void *rkey)
{
    (void)arg;
    (void)flags;
    (void)tag;
    (void)header;
    (void)header_length;
    (void)address;
    (void)rkey;
    fail("a rendezvous of %zu bytes was not matched with the receive that was posted for it",
         length);
}

uct_iface_params_t tag_callbacks(void)
{
    return (uct_iface_params_t){
        .field_mask = UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_ARG | UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB |
                      UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_ARG | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB,
        .eager_cb = on_unexpected,
        .rndv_cb = on_unexpected_rendezvous,
    };
}

static void on_consumed(uct_tag_context_t *context)
{
    (void)context;
}

static void on_matched(uct_tag_context_t *context, uct_tag_t tag, uint64_t immediate, size_t length,
                       void *inline_data, ucs_status_t status)
{
    (void)immediate;
    require(status, "receive a tagged message");
    const struct piece *piece = ucs_container_of(context, struct receive, context)->piece;
    if (length != piece->length || tag != (uct_tag_t)(piece - pieces.items)) {
        fail("the receive for %zu bytes was matched with another message, of %zu", piece->length,
             length);
    }
    if (inline_data != NULL) {
        memcpy(piece_window(piece), inline_data, length);
    }
    pieces.arrived++;
}

static void on_left_to_software(uct_tag_context_t *context, uct_tag_t tag, const void *header,
                                unsigned header_length, ucs_status_t status, unsigned flags)
{
    (void)context;
    (void)tag;
    (void)header;
    (void)header_length;
    (void)flags;
    fail("the adapter did not fetch the data of a rendezvous: %s", ucs_status_string(status));
}

/* Last first, so that the adapter has to search its list. */
static void post_receives(struct side *side)
{
    const size_t least = side->node.attr.cap.tag.recv.min_recv;
    for (unsigned tag = pieces.count; tag-- > 0;) {
        const struct piece *piece = &pieces.items[tag];
        const uct_iov_t iov = {.buffer = piece_window(piece),
                               .length = piece->length > least ? piece->length : least,
                               .memh = side->window.memh,
                               .count = 1};
        receives[tag] = (struct receive){
            .context = {.tag_consumed_cb = on_consumed,
                        .completed_cb = on_matched,
                        .rndv_cb = on_left_to_software},
            .piece = piece,
        };
        while (side_must_retry(side, uct_iface_tag_recv_zcopy(side->node.iface, tag, UINT64_MAX,
                                                              &iov, 1, &receives[tag].context))) {
        }
    }
    adapter_settle(); /* nothing tells when the list has taken them */
}

static void exchange(struct side *side, send_function send, size_t most)
{
    side_begin_check(side);
    pieces_plan(&pieces, side, (struct size_range){1, most, true});
    if (receives_are_posted) {
        post_receives(side);
    }
    side_meet(side);

    for (unsigned tag = 0; tag < pieces.count; tag++) {
        while (side_must_retry_async(side, send(&pieces.items[tag], tag))) {
        }
    }
    pieces_finish(&pieces, side);
}

static bool exchange_eagerly(struct side *side, bool is_expected)
{
    receives_are_posted = is_expected;
    exchange(side, send_short, side->node.attr.cap.tag.eager.max_short);
    exchange(side, send_bcopy, side->node.attr.cap.tag.eager.max_bcopy);
    exchange(side, send_zcopy, side->node.attr.cap.tag.eager.max_zcopy);
    return true;
}

bool check_tags_expected(struct side *side)
{
    return exchange_eagerly(side, true);
}

bool check_tags_unexpected(struct side *side)
{
    return exchange_eagerly(side, false);
}

bool check_tags_rendezvous(struct side *side)
{
    receives_are_posted = true;
    exchange(side, send_rendezvous, side->node.attr.cap.tag.rndv.max_zcopy);
    return true;
}
