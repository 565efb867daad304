/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a DCI for the posts of an interface with short address vectors. */
#include "uct/ib/dc/post.h"

static const bool has_long_av = false;
#define RCX_POST_CALLS rcx_dc_short_borrowing

#include "uct/ib/dc/post/borrowing.inl"
