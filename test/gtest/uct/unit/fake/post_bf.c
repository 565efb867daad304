/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts within the budget, by BlueFlame. */
#include "uct/unit/fake/transport.h"

static const rcx_post_mode_t post_mode = RCX_POST_BF;
#define RCX_POST_CALLS fake_bf_calls

#include "uct/unit/fake/entry_points.inl"
