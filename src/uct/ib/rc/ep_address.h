/* SPDX-License-Identifier: BSD-3-Clause */
/* An endpoint's address, as rcx and stock exchange it. */
#ifndef RCX_RC_EP_ADDRESS_H
#define RCX_RC_EP_ADDRESS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t qpn[3];     /* low byte first, as are the others */
    uint8_t tag_qpn[3]; /* without tag offload, stock leaves this unset and rcx signs it */
    uint8_t atomic_id;
    uint8_t flags;        /* from here on, only where there is a flush key */
    uint8_t flush_key[2]; /* the upper half */
} rcx_ep_address_t;

enum {
    RCX_EP_ADDRESS_SHORT = offsetof(rcx_ep_address_t, flags),
    /* "rc", and one of the four letters below: all that a peer reads if it is given no length. */
    RCX_EP_SIGNATURE = 0x6372,

    RCX_EP_HAS_FLUSH_KEY = 1 << 0,
    RCX_EP_ATOMICS_UNSHIFTED = 1 << 1,
    RCX_EP_TAKES_PACKS = 1 << 5, /* only rcx says these */
    RCX_EP_PLACES_DIRECTLY = 1 << 6,
    RCX_EP_IS_RCX = 1 << 7
};

/* By the bits RCX_EP_TAKES_PACKS and RCX_EP_PLACES_DIRECTLY. The first release knows only x. */
#define RCX_EP_SIGNATURE_LETTERS "xpdq"

#endif
