/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts with a short address vector, by a plain doorbell, under a lock. */
#include "uct/ib/dc/post.h"

static const bool has_long_av = false;
static const rcx_post_mode_t post_mode = RCX_POST_DB_LOCK;
#define RCX_POST_CALLS RCX_FOR_WIDTH(rcx_dc_short_db_lock)

#include "uct/ib/dc/post/entry_points.inl"
