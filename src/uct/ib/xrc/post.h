/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC's posting functions: one table for each post mode, and for some each vector width. */
#ifndef RCX_XRC_POST_H
#define RCX_XRC_POST_H

#include "uct/ib/ops/calls.h"

#pragma GCC visibility push(hidden)
extern const rcx_post_calls_t rcx_xrc_bf_portable, rcx_xrc_bf_mt_portable, rcx_xrc_db_portable,
    rcx_xrc_db_lock_portable, rcx_xrc_slow_portable;
extern const rcx_post_calls_t rcx_xrc_bf_avx2, rcx_xrc_bf_mt_avx2, rcx_xrc_slow_avx2;
#pragma GCC visibility pop

#endif
