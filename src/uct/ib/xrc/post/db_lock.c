/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts with plain doorbells, under a lock. */
#include "uct/ib/xrc/post.h"

static const rcx_post_mode_t post_mode = RCX_POST_DB_LOCK;
#define RCX_POST_CALLS RCX_FOR_WIDTH(rcx_xrc_db_lock)

#include "uct/ib/xrc/post/entry_points.inl"
