/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What rcx and stock put on the wire: the header of an active message, and an endpoint's address.
 */
#ifndef RCX_RC_WIRE_H
#define RCX_RC_WIRE_H

#include "uct/ib/mlx5/ring/wqe.h"

/* Two bytes: zero, which tells a tag-matching adapter "no tag", then the id and these bits. */
enum {
    RCX_AM_HEADER_SIZE = 2,
    RCX_AM_ID_MASK = 0x1f,
    RCX_FLOW_SOFT_REQUEST = 0x20,
    RCX_FLOW_HARD_REQUEST = 0x40,
    RCX_FLOW_GRANT = 0x80,

    /* With all three bits there is no message. */
    RCX_FLOW_PURE_GRANT = 0xe0,
    RCX_FLOW_PURE_REQUEST = 0xe1 /* rcx's own: a notifying put has no header to carry a request */
};

RCX_INLINE void rcx_am_header_set(uint8_t *message, uint8_t id_and_flow)
{
    __be16 header = htobe16(id_and_flow);

    memcpy(message, &header, sizeof(header));
}

RCX_INLINE uint16_t rcx_am_header(const uint8_t *message)
{
    __be16 header;

    memcpy(&header, message, sizeof(header));
    return be16toh(header);
}

/* A sleeping stock receiver wakes for solicited messages alone. */
static const rcx_verb_t rcx_send_verb = {.opcode = MLX5_OPCODE_SEND, .flags = RCX_WQE_SOLICITED};

/* The limits that a WQE sets. */
enum {
    RCX_MAX_INLINE_SEND = RCX_INLINE_ROOM(RCX_WQE_MAX_BLOCKS, 0),
    RCX_MAX_INLINE_PUT = RCX_INLINE_ROOM(RCX_WQE_MAX_BLOCKS, 1),
    RCX_MAX_AM_IOV = 3,
    RCX_MAX_AM_ZCOPY_HEADER =
        RCX_INLINE_ROOM(RCX_WQE_MAX_BLOCKS, RCX_MAX_AM_IOV) - RCX_AM_HEADER_SIZE,
    RCX_MAX_RMA_IOV = RCX_WQE_MAX_SEGMENTS - 2,
    RCX_MAX_TAG_IOV = RCX_WQE_MAX_SEGMENTS - 3
};

/* The first bytes of a rendezvous header that is too long ride in the tag header. */
enum {
    RCX_RENDEZVOUS_SPILL = 2
};

typedef struct {
    uint8_t qpn[3];     /* low byte first, as are the others */
    uint8_t tag_qpn[3]; /* without tag offload, stock leaves this unset and rcx signs it */
    uint8_t atomic_id;
    uint8_t flags;        /* from here on, only where there is a flush key */
    uint8_t flush_key[2]; /* the upper half */
} rcx_ep_address_t;

enum {
    RCX_EP_ADDRESS_SHORT = offsetof(rcx_ep_address_t, flags),
    RCX_EP_SIGNATURE = 0x786372, /* "rcx" */

    RCX_EP_HAS_FLUSH_KEY = 1 << 0,
    RCX_EP_ATOMICS_UNSHIFTED = 1 << 1,
    RCX_EP_IS_RCX = 1 << 7
};

#endif
