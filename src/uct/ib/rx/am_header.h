/* SPDX-License-Identifier: BSD-3-Clause */
/* The header of an active message, as rcx and stock put it on the wire. */
#ifndef RCX_RX_AM_HEADER_H
#define RCX_RX_AM_HEADER_H

#include "uct/abi/compiler.h"

#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <string.h>

/* Two bytes: zero, which tells a tag-matching adapter "no tag", then the id and these bits. */
enum {
    RCX_AM_HEADER_SIZE = 2,
    RCX_AM_ID_MASK = 0x1f,
    RCX_FC_SOFT_REQUEST = 0x20,
    RCX_FC_HARD_REQUEST = 0x40,
    RCX_FC_GRANT = 0x80,

    /* With all three bits there is no message. */
    RCX_FC_PURE_GRANT = 0xe0,
    RCX_FC_PURE_REQUEST = 0xe1, /* rcx's own: a notifying put has no header to carry a request */
    RCX_AM_PACK = 0xe2          /* see pack.h; any peer that has not announced it sees a grant */
};

RCX_INLINE bool rcx_fc_bits_are_pure(uint8_t bits)
{
    return (bits & RCX_FC_PURE_GRANT) == RCX_FC_PURE_GRANT;
}

RCX_INLINE void rcx_am_header_set(uint8_t *message, uint8_t id_and_fc_bits)
{
    __be16 header = htobe16(id_and_fc_bits);

    memcpy(message, &header, sizeof(header));
}

RCX_INLINE uint16_t rcx_am_header(const uint8_t *message)
{
    __be16 header;

    memcpy(&header, message, sizeof(header));
    return be16toh(header);
}

#endif
