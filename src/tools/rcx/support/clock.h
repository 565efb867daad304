/* SPDX-License-Identifier: BSD-3-Clause */
/* Monotonic time, and deadlines for waits. */
#ifndef TOOLS_RCX_SUPPORT_CLOCK_H
#define TOOLS_RCX_SUPPORT_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND INT64_C(1000000000)

struct deadline {
    int64_t ns;
};

static inline int64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline struct deadline deadline_in(double seconds)
{
    return (struct deadline){clock_ns() + (int64_t)(seconds * NS_PER_SECOND)};
}

static inline bool deadline_passed(struct deadline deadline)
{
    return clock_ns() > deadline.ns;
}

#endif
