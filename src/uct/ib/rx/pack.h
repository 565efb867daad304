/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pack: several short active messages in one. After the header RCX_AM_PACK, each has two
 * big-endian bytes, with its length above the five bits of its id, and then its data.
 */
#ifndef RCX_RX_PACK_H
#define RCX_RX_PACK_H

#include "uct/ib/rx/am_header.h"

enum {
    RCX_MAX_PACK = 4096, /* with its header. Whoever announces packs has buffers of that size */
    RCX_PACK_LABEL_SIZE = 2,
    RCX_PACK_ID_BITS = 5
};

/* The messages that are still to be read. All zero is none. */
typedef struct {
    uint8_t *next, *end;
} rcx_pack_reader_t;

typedef struct {
    uint8_t *data;
    size_t length;
    size_t id;
} rcx_packed_t;

/* Returns where the `length` bytes go. */
RCX_INLINE uint8_t *rcx_pack_set_label(uint8_t *place, uint8_t id, size_t length)
{
    __be16 label = htobe16((uint16_t)(length << RCX_PACK_ID_BITS | id));

    memcpy(place, &label, sizeof(label));
    return place + RCX_PACK_LABEL_SIZE;
}

/* Whether the bytes after the header are one message or more, and nothing else. */
RCX_INLINE bool rcx_pack_is_whole(const uint8_t *body, size_t length)
{
    size_t at = 0;

    if (length < RCX_PACK_LABEL_SIZE)
        return false;
    do
        at += RCX_PACK_LABEL_SIZE + (rcx_am_header(body + at) >> RCX_PACK_ID_BITS);
    while (at <= length - RCX_PACK_LABEL_SIZE);
    return at == length;
}

RCX_INLINE bool rcx_pack_has_more(const rcx_pack_reader_t *reader)
{
    return reader->next != reader->end;
}

/* For a pack that is whole, and has more. */
RCX_INLINE rcx_packed_t rcx_pack_take(rcx_pack_reader_t *reader)
{
    size_t label = rcx_am_header(reader->next);
    rcx_packed_t message = {reader->next + RCX_PACK_LABEL_SIZE, label >> RCX_PACK_ID_BITS,
                            label & RCX_AM_ID_MASK};

    reader->next = message.data + message.length;
    return message;
}

#endif
