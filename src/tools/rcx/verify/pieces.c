/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers of many sizes, and the check of their bytes. */
#include "tools/rcx/verify/pieces.h"

#include <string.h>

enum {
    EVERY_SIZE_UP_TO = 300, /* past the longest WQE that fits a BlueFlame register */
    LARGEST = 256 << 10,
    GAP = 3,
};

static void add_piece(struct pieces *pieces, struct side *side, size_t length)
{
    const struct piece *last = pieces->count > 0 ? &pieces->items[pieces->count - 1] : NULL;
    const size_t offset = last != NULL ? last->offset + last->length + GAP : GAP;
    pieces->items[pieces->count++] = (struct piece){side, offset, length};
}

static bool is_near_power_of_two(size_t size)
{
    return (size & (size - 1)) == 0 || (size & (size + 1)) == 0 || ((size - 1) & (size - 2)) == 0;
}

void pieces_plan(struct pieces *pieces, struct side *side, struct size_range range)
{
    const size_t least = SIZE_MAX - side_agree_on_least(side, SIZE_MAX - range.least);
    const size_t most = side_agree_on_least(side, range.most < LARGEST ? range.most : LARGEST);
    if (least > most) {
        fail("the two sides have no message size in common");
    }
    *pieces = (struct pieces){0};
    for (size_t size = least; size <= most; size++) {
        if (size == least || size == most || is_near_power_of_two(size) ||
            (!range.is_sparse && size <= EVERY_SIZE_UP_TO)) {
            add_piece(pieces, side, size);
        }
    }
}

const uint8_t *piece_source(const struct piece *piece)
{
    return piece->side->source.bytes + piece->offset;
}

uint8_t *piece_window(const struct piece *piece)
{
    return piece->side->window.bytes + piece->offset;
}

size_t piece_pack(void *destination, void *piece)
{
    const size_t length = ((const struct piece *)piece)->length;
    memcpy(destination, piece_source(piece), length);
    return length;
}

void piece_unpack(void *piece, const void *data, size_t length)
{
    memcpy(piece_window(piece), data, length);
}

struct gather piece_split(const struct piece *piece, const struct region *region, size_t most)
{
    const size_t limit = most < MAX_GATHER ? most : MAX_GATHER;
    struct gather gather = {.count = piece->length > 0 ? 1 + (piece->length - 1) % limit : 1};
    for (size_t i = 0; i < gather.count; i++) {
        const size_t start = piece->length * i / gather.count;
        gather.iov[i] = (uct_iov_t){.buffer = region->bytes + piece->offset + start,
                                    .length = piece->length * (i + 1) / gather.count - start,
                                    .memh = region->memh,
                                    .count = 1};
    }
    return gather;
}

ucs_status_t piece_put(const struct piece *piece, const struct region *from,
                       struct remote_region to)
{
    struct side *side = piece->side;
    const struct gather data = piece_split(piece, from, side->node.attr.cap.put.max_iov);
    return uct_ep_put_zcopy(side->ep, data.iov, data.count, to.address + piece->offset, to.rkey,
                            &side->completion);
}

ucs_status_t piece_get(const struct piece *piece, const struct region *to,
                       struct remote_region from)
{
    struct side *side = piece->side;
    const struct gather data = piece_split(piece, to, side->node.attr.cap.get.max_iov);
    return uct_ep_get_zcopy(side->ep, data.iov, data.count, from.address + piece->offset, from.rkey,
                            &side->completion);
}

void pieces_post(struct pieces *pieces, struct side *side, transfer_function transfer)
{
    for (unsigned i = 0; i < pieces->count; i++) {
        while (side_must_retry_async(side, transfer(&pieces->items[i]))) {
        }
    }
}

void pieces_receive(struct pieces *pieces, const void *data, size_t length, bool is_last)
{
    if (pieces->arrived == pieces->count) {
        fail("more messages arrived than were sent");
    }
    const struct piece *piece = &pieces->items[pieces->arrived];
    const size_t total = pieces->partial + length;
    if (is_last ? total != piece->length : total > piece->length) {
        fail("a message of %zu bytes arrived where one of %zu was due", total, piece->length);
    }
    memcpy(piece_window(piece) + pieces->partial, data, length);
    pieces->partial = is_last ? 0 : total;
    pieces->arrived += is_last;
}

ucs_status_t pieces_on_message(void *pieces, void *data, size_t length, unsigned flags)
{
    (void)flags;
    pieces_receive(pieces, data, length, true);
    return UCS_OK;
}

void piece_check(const struct piece *piece)
{
    const struct side *side = piece->side;
    for (size_t offset = piece->offset - GAP; offset < piece->offset + piece->length + GAP;
         offset++) {
        const bool is_inside = offset - piece->offset < piece->length;
        const uint8_t expected = is_inside ? source_byte(1 - side->rank, offset) : 0;
        if (side->window.bytes[offset] != expected) {
            fail("wrong data: byte %zd of a transfer of %zu bytes is %#04x, not %#04x",
                 (ssize_t)(offset - piece->offset), piece->length, side->window.bytes[offset],
                 expected);
        }
    }
}

void pieces_check(const struct pieces *pieces)
{
    for (unsigned i = 0; i < pieces->count; i++) {
        piece_check(&pieces->items[i]);
    }
}

void pieces_await(const struct pieces *pieces, struct side *side)
{
    while (pieces->arrived < pieces->count) {
        side_poll(side);
    }
}

void pieces_finish(const struct pieces *pieces, struct side *side)
{
    side_flush(side);
    pieces_await(pieces, side);
    pieces_check(pieces);
}
