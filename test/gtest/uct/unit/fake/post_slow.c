/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts beyond the budget. */
#include "uct/unit/fake/transport.h"

static const rcx_post_mode_t post_mode = RCX_POST_SLOW;
#define RCX_POST_CALLS fake_slow_calls

#include "uct/unit/fake/entry_points.inl"
