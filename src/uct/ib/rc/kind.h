/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of request, and what each needs before it may be posted. */
#ifndef RCX_RC_KIND_H
#define RCX_RC_KIND_H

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
    RCX_KIND_CONTROL,  /* the transport's own: grants, flushes and keepalives */
    RCX_KIND_RECEIVED, /* for the counters alone */
    RCX_KINDS
} rcx_kind_t;

RCX_INLINE bool rcx_kind_costs_credit(rcx_kind_t kind)
{
    return kind <= RCX_KIND_NOTIFY;
}

RCX_INLINE bool rcx_kind_obeys_fence(rcx_kind_t kind)
{
    return kind == RCX_KIND_NOTIFY || (kind >= RCX_KIND_PUT_SHORT && kind <= RCX_KIND_ATOMIC);
}

#endif
