/* SPDX-License-Identifier: BSD-3-Clause */
/* The time, for deadlines of some seconds. */
#ifndef RCX_BASE_CLOCK_H
#define RCX_BASE_CLOCK_H

#include <time.h>

/* Coarse, and read without a system call. */
static inline double rcx_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

#endif
