/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts with a long address vector, beyond the budget, or with counters. */
#include "uct/ib/dc/post.h"

static const bool has_long_av = true;
static const rcx_post_mode_t post_mode = RCX_POST_SLOW;
#define RCX_DC_IS_SLOW_PATH
#define RCX_POST_CALLS rcx_dc_long_slow

#include "uct/ib/dc/post/entry_points.inl"
