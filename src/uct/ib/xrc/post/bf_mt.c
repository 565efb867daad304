/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts by BlueFlame, from threads that take turns. */
#include "uct/ib/xrc/post.h"

static const rcx_post_mode_t post_mode = RCX_POST_BF_MT;
#define RCX_POST_CALLS RCX_FOR_WIDTH(rcx_xrc_bf_mt)

#include "uct/ib/xrc/post/entry_points.inl"
