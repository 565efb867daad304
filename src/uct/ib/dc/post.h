/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DC's posting functions: for each address vector, a table for each MMIO mode and vector width. A
 * post beyond the budget goes to `borrowing`, and from there back, or on to `slow`.
 */
#ifndef RCX_DC_POST_H
#define RCX_DC_POST_H

#include "uct/ib/ops/calls.h"

#pragma GCC visibility push(hidden)
extern const rcx_post_calls_t rcx_dc_short_borrowing, rcx_dc_short_slow, rcx_dc_long_borrowing,
    rcx_dc_long_slow;
extern const rcx_post_calls_t rcx_dc_short_bf_portable, rcx_dc_short_bf_mt_portable,
    rcx_dc_short_db_portable, rcx_dc_short_db_lock_portable;
extern const rcx_post_calls_t rcx_dc_short_bf_avx2, rcx_dc_short_bf_mt_avx2, rcx_dc_short_db_avx2,
    rcx_dc_short_db_lock_avx2;
extern const rcx_post_calls_t rcx_dc_long_bf_portable, rcx_dc_long_bf_mt_portable,
    rcx_dc_long_db_portable, rcx_dc_long_db_lock_portable;
extern const rcx_post_calls_t rcx_dc_long_bf_avx2, rcx_dc_long_bf_mt_avx2, rcx_dc_long_db_avx2,
    rcx_dc_long_db_lock_avx2;
#pragma GCC visibility pop

#endif
