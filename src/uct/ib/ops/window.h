/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that bind and revoke windows, for a sender whose WQEs have no prefix. */
#ifndef RCX_OPS_WINDOW_H
#define RCX_OPS_WINDOW_H

#include "uct/api/rcx.h"
#include "uct/ib/proto/sender.h"

/* All that is kept of a window's key. What it is bound to, only the adapter knows. */
typedef struct {
    uint32_t key;      /* the newest that was given out */
    unsigned requests; /* in flight */
    /* Who made the newest binds, and how many in a row. */
    const rcx_sq_user_t *binder;
    unsigned binds;
} rcx_window_key_t;

/* `binding` is NULL to invalidate. */
ucs_status_t rcx_post_window_change(rcx_sender_t *sender, rcx_window_key_t *window,
                                    const rcx_binding_t *binding, uct_completion_t *comp);

typedef struct {
    uint8_t id;
    uint64_t header;
    const void *payload;
    size_t length;
    uint32_t key;
} rcx_revocation_t;

ucs_status_t rcx_post_revocation(rcx_sender_t *sender, const rcx_revocation_t *message);

#endif
