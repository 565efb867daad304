/* SPDX-License-Identifier: BSD-3-Clause */
/* Small helpers that every layer of the simulator uses. */
#ifndef SIM_BASE_UTIL_H
#define SIM_BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <time.h>

#define SIM_EXPORT                      __attribute__((visibility("default")))
#define COUNT_OF(array)                 (sizeof(array) / sizeof((array)[0]))
#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S  1000000000ULL
#define NEVER     UINT64_MAX

static inline uint64_t clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

static inline unsigned log2_ceil(uint64_t value)
{
    return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
}

/* Commands and WQEs carry the caller's addresses as integers. */
static inline void *to_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
