/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving end of the tag checks. */
#include "tools/rcx/verify/tag_inbox.h"

#include "tools/rcx/support/adapter_control.h"

#include <inttypes.h>
#include <string.h>

/* Every other receive ignores these bits of a tag. */
static const uct_tag_t wildcard_bits = 0xff000000000000f0U;

struct receive {
    uct_tag_context_t context;
    bool is_consumed;
};

/* Where the data of an unexpected rendezvous lies. */
struct offer {
    uint64_t address;
    uct_rkey_t rkey;
};

static struct {
    struct tag_exchange *exchange;
    struct receive receives[MAX_PIECES];
    struct offer offers[MAX_PIECES];
    unsigned cancellations_due;
} inbox;

uct_tag_t tag_of(unsigned index)
{
    return (index + 1) * 0x9e3779b97f4a7c15U;
}

uint64_t immediate_of(const struct tag_exchange *exchange, unsigned index)
{
    return exchange->protocol == TAG_EAGER && index % 3 != 0 ? ~tag_of(index) : 0;
}

unsigned header_length_of(const struct tag_exchange *exchange, unsigned index)
{
    return 1 + index * (exchange->max_header - 1) / (exchange->pieces.count - 1);
}

static void check_value(const char *what, uint64_t value, uint64_t expected)
{
    if (value != expected) {
        fail("wrong data: a message came with the %s %#" PRIx64 ", not %#" PRIx64, what, value,
             expected);
    }
}

/* Unexpected messages come in order. Returns the place of this one in the plan. */
static unsigned admit_unexpected(bool is_rendezvous)
{
    const struct tag_exchange *exchange = inbox.exchange;
    if (exchange == NULL || exchange->pieces.arrived == exchange->pieces.count) {
        fail("more messages arrived than were sent");
    }
    if (exchange->receives == RECEIVES_POSTED) {
        fail("a message was not matched with the receive that was posted for it");
    }
    if (is_rendezvous !=
        (exchange->protocol == TAG_RENDEZVOUS || exchange->protocol == TAG_REQUEST)) {
        fail("an eager message and a rendezvous were taken for each other");
    }
    return exchange->pieces.arrived;
}

static ucs_status_t on_unexpected_eager(void *arg, void *data, size_t length, unsigned flags,
                                        uct_tag_t tag, uint64_t immediate, void **context)
{
    (void)arg;
    (void)context;
    const unsigned index = admit_unexpected(false);
    const bool is_last = !(flags & UCT_CB_PARAM_FLAG_MORE);
    if (flags & UCT_CB_PARAM_FLAG_FIRST) {
        check_value("tag", tag, tag_of(index));
    }
    if (is_last) {
        check_value("immediate", immediate, immediate_of(inbox.exchange, index));
    }
    pieces_receive(&inbox.exchange->pieces, data, length, is_last);
    return UCS_OK;
}

static ucs_status_t on_unexpected_rendezvous(void *arg, unsigned flags, uint64_t tag,
                                             const void *header, unsigned header_length,
                                             uint64_t address, size_t length, const void *rkey)
{
    (void)arg;
    (void)flags;
    const unsigned index = admit_unexpected(true);
    struct pieces *pieces = &inbox.exchange->pieces;
    check_value("tag", tag, tag_of(index));
    if (inbox.exchange->protocol == TAG_REQUEST) {
        check_value("address", address, 0);
        pieces_receive(pieces, header, header_length, true);
        return UCS_OK;
    }

    const struct side *side = pieces->items[index].side;
    check_value("length", length, pieces->items[index].length);
    check_value("header length", header_length, header_length_of(inbox.exchange, index));
    for (unsigned i = 0; i < header_length; i++) {
        check_value("header byte", ((const uint8_t *)header)[i], source_byte(1 - side->rank, i));
    }
    inbox.offers[index] = (struct offer){address, domain_unpack_key(&side->domain, rkey)};
    pieces->arrived++;
    return UCS_OK;
}

uct_iface_params_t tag_inbox_callbacks(void)
{
    return (uct_iface_params_t){
        .field_mask = UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_ARG | UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB |
                      UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_ARG | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB,
        .eager_cb = on_unexpected_eager,
        .rndv_cb = on_unexpected_rendezvous,
    };
}

static void on_consumed(uct_tag_context_t *context)
{
    ucs_container_of(context, struct receive, context)->is_consumed = true;
}

/* `data` is NULL if it is in the window already. Returns the receive's place in the plan. */
static unsigned complete_receive(uct_tag_context_t *context, uct_tag_t tag, const void *data,
                                 size_t length)
{
    const struct receive *receive = ucs_container_of(context, struct receive, context);
    const unsigned index = receive - inbox.receives;
    const struct piece *piece = &inbox.exchange->pieces.items[index];
    if (inbox.exchange->receives != RECEIVES_POSTED) {
        fail("a message was matched with a receive that had been cancelled");
    }
    if (!receive->is_consumed) {
        fail("a receive completed before its match was announced");
    }
    check_value("tag", tag, tag_of(index));
    check_value("length", length, piece->length);
    if (data != NULL) {
        memcpy(piece_window(piece), data, length);
    }
    inbox.exchange->pieces.arrived++;
    return index;
}

static void on_completed(uct_tag_context_t *context, uct_tag_t tag, uint64_t immediate,
                         size_t length, void *inline_data, ucs_status_t status)
{
    if (status == UCS_ERR_CANCELED && inbox.cancellations_due > 0) {
        inbox.cancellations_due--;
        return;
    }
    require(status, "receive a tagged message");
    if (inbox.exchange->protocol == TAG_REQUEST) {
        fail("the request for a rendezvous was taken for its data");
    }
    const unsigned index = complete_receive(context, tag, inline_data, length);
    check_value("immediate", immediate, immediate_of(inbox.exchange, index));
}

static void on_request(uct_tag_context_t *context, uct_tag_t tag, const void *header,
                       unsigned header_length, ucs_status_t status, unsigned flags)
{
    require(status, "receive the request for a rendezvous");
    if (inbox.exchange->protocol != TAG_REQUEST) {
        fail("the adapter left to software a message that it should have delivered");
    }
    complete_receive(context, tag, flags & UCT_TAG_RECV_CB_INLINE_DATA ? header : NULL,
                     header_length);
}

/* Last first, so that the adapter has to search its list. */
static void post_receives(struct side *side, const struct pieces *pieces)
{
    for (unsigned index = pieces->count; index-- > 0;) {
        const struct gather buffer = piece_split(&pieces->items[index], &side->window, 1);
        const uct_tag_t ignored = index % 2 == 0 ? 0 : wildcard_bits;
        struct receive *receive = &inbox.receives[index];
        *receive = (struct receive){.context = {.tag_consumed_cb = on_consumed,
                                                .completed_cb = on_completed,
                                                .rndv_cb = on_request}};
        while (side_must_retry(side, uct_iface_tag_recv_zcopy(side->node.iface,
                                                              tag_of(index) & ~ignored, ~ignored,
                                                              buffer.iov, 1, &receive->context))) {
        }
    }
    adapter_settle(); /* nothing tells when the list has taken them */
}

static void cancel_receives(struct side *side, unsigned count)
{
    inbox.cancellations_due = count;
    for (unsigned index = 0; index < count; index++) {
        while (side_must_retry(
            side, uct_iface_tag_recv_cancel(side->node.iface, &inbox.receives[index].context, 0))) {
        }
    }
    while (inbox.cancellations_due > 0) {
        side_poll(side);
    }
}

void tag_inbox_open(struct tag_exchange *exchange, struct side *side)
{
    inbox.exchange = exchange;
    if (exchange->receives != RECEIVES_NONE) {
        post_receives(side, &exchange->pieces);
    }
    if (exchange->receives == RECEIVES_CANCELLED) {
        cancel_receives(side, exchange->pieces.count);
    }
}

static ucs_status_t fetch(struct piece *piece, struct offer offer)
{
    struct side *side = piece->side;
    if (piece->length < side->node.attr.cap.get.min_zcopy) {
        return uct_ep_get_bcopy(side->ep, piece_unpack, piece, piece->length, offer.address,
                                offer.rkey, &side->completion);
    }
    const struct gather buffer = piece_split(piece, &side->window, 1);
    return uct_ep_get_zcopy(side->ep, buffer.iov, 1, offer.address, offer.rkey, &side->completion);
}

void tag_inbox_fetch(struct side *side)
{
    struct pieces *pieces = &inbox.exchange->pieces;
    pieces_await(pieces, side);
    for (unsigned i = 0; i < pieces->count; i++) {
        while (side_must_retry_async(side, fetch(&pieces->items[i], inbox.offers[i]))) {
        }
    }
    side_flush(side);
}
