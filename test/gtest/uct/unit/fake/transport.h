/* SPDX-License-Identifier: BSD-3-Clause */
/* The least that a transport needs in order to post: endpoints, which share a send queue. */
#ifndef RCX_TEST_FAKE_TRANSPORT_H
#define RCX_TEST_FAKE_TRANSPORT_H

#include "uct/ib/ops/calls.h"
#include "uct/ib/ops/limits.h"
#include "uct/ib/tag/tags.h"

typedef struct {
    uct_ep_t public_part;
    rcx_sender_t sender;
    rcx_tag_peer_t tag_peer;
    const rcx_limits_t *limits;
    rcx_tags_t *tags;
} fake_ep_t;

extern const rcx_post_calls_t fake_bf_calls, fake_slow_calls;

#endif
