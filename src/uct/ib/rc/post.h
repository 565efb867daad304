/* SPDX-License-Identifier: BSD-3-Clause */
/* RC's posting functions: one table for each post mode and vector width. */
#ifndef RCX_RC_POST_H
#define RCX_RC_POST_H

#include "uct/ib/ops/calls.h"

#pragma GCC visibility push(hidden)
extern const rcx_post_calls_t rcx_rc_bf_portable, rcx_rc_bf_mt_portable, rcx_rc_db_portable,
    rcx_rc_db_lock_portable, rcx_rc_slow_portable;
extern const rcx_post_calls_t rcx_rc_bf_avx2, rcx_rc_bf_mt_avx2, rcx_rc_db_avx2,
    rcx_rc_db_lock_avx2, rcx_rc_slow_avx2;
#pragma GCC visibility pop

#endif
