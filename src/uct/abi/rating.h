/* SPDX-License-Identifier: BSD-3-Clause */
/* The bandwidth by which UCP weighs one transport against another. */
#ifndef RCX_ABI_RATING_H
#define RCX_ABI_RATING_H

#include "uct/abi/ucx.h"

typedef struct {
    uct_ppn_bandwidth_t whole, of_path;
} rcx_rating_t;

#endif
