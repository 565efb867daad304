/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of request, and what each costs and obeys. */
#ifndef RCX_TX_KIND_H
#define RCX_TX_KIND_H

#include "uct/abi/compiler.h"

#include <stdbool.h>

typedef enum {
    RCX_KIND_AM_SHORT,
    RCX_KIND_AM_BCOPY,
    RCX_KIND_AM_ZCOPY,
    RCX_KIND_NOTIFY,
    RCX_KIND_TAG_EAGER,
    RCX_KIND_TAG_RENDEZVOUS,
    RCX_KIND_PUT_SHORT,
    RCX_KIND_PUT_BCOPY,
    RCX_KIND_PUT_ZCOPY,
    RCX_KIND_GET_BCOPY,
    RCX_KIND_GET_ZCOPY,
    RCX_KIND_ATOMIC,
    RCX_KIND_WINDOW,
    RCX_KIND_CONTROL,
    RCX_KINDS
} rcx_kind_t;

typedef enum {
    RCX_COSTS_CREDIT = 1 << 0,    /* of flow control */
    RCX_HAS_FC_BITS = 1 << 1,     /* in a header */
    RCX_ACCESSES_MEMORY = 1 << 2, /* of the peer: it obeys fences, and a remote flush covers it */
    RCX_COSTS_GET_BYTES = 1 << 3,
    RCX_IS_INTERNAL = 1 << 4, /* a grant, flush or keepalive: it needs ring space alone */
    RCX_FETCHES = 1 << 5
} rcx_trait_t;

static const struct {
    const char *name; /* of its counter */
    uint8_t traits;
} rcx_kinds[RCX_KINDS] = {
    [RCX_KIND_AM_SHORT] = {"am_short", RCX_COSTS_CREDIT | RCX_HAS_FC_BITS},
    [RCX_KIND_AM_BCOPY] = {"am_bcopy", RCX_COSTS_CREDIT | RCX_HAS_FC_BITS},
    [RCX_KIND_AM_ZCOPY] = {"am_zcopy", RCX_COSTS_CREDIT | RCX_HAS_FC_BITS},
    [RCX_KIND_NOTIFY] = {"put_notify", RCX_COSTS_CREDIT | RCX_ACCESSES_MEMORY},
    [RCX_KIND_TAG_EAGER] = {"tag_eager", 0},
    [RCX_KIND_TAG_RENDEZVOUS] = {"tag_rendezvous", 0},
    [RCX_KIND_PUT_SHORT] = {"put_short", RCX_ACCESSES_MEMORY},
    [RCX_KIND_PUT_BCOPY] = {"put_bcopy", RCX_ACCESSES_MEMORY},
    [RCX_KIND_PUT_ZCOPY] = {"put_zcopy", RCX_ACCESSES_MEMORY},
    [RCX_KIND_GET_BCOPY] = {"get_bcopy", RCX_ACCESSES_MEMORY | RCX_FETCHES | RCX_COSTS_GET_BYTES},
    [RCX_KIND_GET_ZCOPY] = {"get_zcopy", RCX_ACCESSES_MEMORY | RCX_FETCHES | RCX_COSTS_GET_BYTES},
    [RCX_KIND_ATOMIC] = {"atomic", RCX_ACCESSES_MEMORY | RCX_FETCHES},
    [RCX_KIND_WINDOW] = {"window", 0},
    [RCX_KIND_CONTROL] = {"control", RCX_IS_INTERNAL},
};

RCX_INLINE bool rcx_kind_has(rcx_kind_t kind, rcx_trait_t trait)
{
    return rcx_kinds[kind].traits & trait;
}

#endif
