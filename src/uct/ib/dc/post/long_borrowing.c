/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a DCI for the posts of an interface with long address vectors. */
#include "uct/ib/dc/post.h"

static const bool has_long_av = true;
#define RCX_POST_CALLS rcx_dc_long_borrowing

#include "uct/ib/dc/post/borrowing.inl"
