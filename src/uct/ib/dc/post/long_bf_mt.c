/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts with a long address vector, by BlueFlame, from threads that take turns. */
#include "uct/ib/dc/post.h"

static const bool has_long_av = true;
static const rcx_post_mode_t post_mode = RCX_POST_BF_MT;
#define RCX_POST_CALLS RCX_FOR_WIDTH(rcx_dc_long_bf_mt)

#include "uct/ib/dc/post/entry_points.inl"
