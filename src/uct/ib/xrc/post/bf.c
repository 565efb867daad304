/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts by BlueFlame, from one thread. */
#include "uct/ib/xrc/post.h"

static const rcx_post_mode_t post_mode = RCX_POST_BF;
#define RCX_POST_CALLS RCX_FOR_WIDTH(rcx_xrc_bf)

#include "uct/ib/xrc/post/entry_points.inl"
