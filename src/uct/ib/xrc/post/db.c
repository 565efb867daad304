/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts with plain doorbells. */
#include "uct/ib/xrc/post.h"

static const rcx_post_mode_t post_mode = RCX_POST_DB;
#define RCX_POST_CALLS RCX_FOR_WIDTH(rcx_xrc_db)

#include "uct/ib/xrc/post/entry_points.inl"
