/* SPDX-License-Identifier: BSD-3-Clause */
/* The time, for deadlines. */
#ifndef RCX_BASE_CLOCK_H
#define RCX_BASE_CLOCK_H

#include <time.h>

static inline double rcx_seconds_on(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Coarse, and read without a system call. */
static inline double rcx_seconds(void)
{
    return rcx_seconds_on(CLOCK_MONOTONIC_COARSE);
}

#endif
