/* SPDX-License-Identifier: BSD-3-Clause */
/* What XRC's peers tell each other: their addresses, the handshake, and requests for credits. */
#ifndef RCX_XRC_WIRE_H
#define RCX_XRC_WIRE_H

#include "uct/ib/base/address.h"
#include "uct/ib/rx/am_header.h"

enum {
    RCX_XRC_VERSION = 1,
    RCX_XRC_HAS_FLUSH_KEY = 1 << 0,
    RCX_XRC_ATOMICS_UNSHIFTED = 1 << 1
};

typedef struct __attribute__((packed)) {
    uint8_t version, flags;
    uint8_t ud_qpn[3], srq[3]; /* low byte first */
    uint8_t atomic_id, flush_key[2];
    __be32 nonce; /* tells it from earlier interfaces that had its numbers */
    __be64 domain;
} rcx_xrc_address_t;

typedef enum {
    RCX_XRC_CALL =
        1,        /* from an endpoint, until it is answered: join this target, tell my credits */
    RCX_XRC_REST, /* the same, and it keeps only the least window */
    RCX_XRC_CLOSE,
    RCX_XRC_ACCEPT, /* from the peer's interface; also unasked, with new credits */
    RCX_XRC_GONE,   /* the target is no more */
    RCX_XRC_REFUSE, /* it has no resources */
    RCX_XRC_KINDS
} rcx_xrc_kind_t;

/* Each says all of its sender's state, so that any may be lost, repeated or overtaken. */
typedef struct __attribute__((packed)) {
    uint8_t version, kind;
    uint8_t tries; /* earlier ones, up to 255 */
    uint8_t path_index;
    __be32 to;                /* a nonce */
    __be64 token;             /* names the endpoint: its interface's nonce, and a serial number */
    __be32 step;              /* counts the changes of the next two */
    __be32 initiator, target; /* a target of 0 asks for a new one */
    __be32 request;           /* for credits: the number of the newest that was made, or granted */
    __be64 messages;          /* sent so far; in an answer, how many may be sent in all */
    uint8_t port[RCX_ADDRESS_MAX_LENGTH + 1]; /* the caller's */
} rcx_xrc_datagram_t;

/* It goes behind the messages that it counts, so the peer grants only what it has consumed. */
typedef struct __attribute__((packed)) {
    uint8_t header[RCX_AM_HEADER_SIZE];
    __be64 token;
    __be32 number;
    __be64 messages;
} rcx_xrc_request_t;

/* Of counts that wrap around. */
static inline bool rcx_xrc_is_newer(uint32_t count, uint32_t other)
{
    return (int32_t)(count - other) > 0;
}

#endif
