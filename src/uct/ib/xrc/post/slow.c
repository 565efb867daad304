/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts beyond the budget, or with counters. */
#include "uct/ib/xrc/post.h"

static const rcx_post_mode_t post_mode = RCX_POST_SLOW;
#define RCX_POST_CALLS RCX_FOR_WIDTH(rcx_xrc_slow)

#include "uct/ib/xrc/post/entry_points.inl"
