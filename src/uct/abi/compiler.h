/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiler hints and small arithmetic that every layer uses. Needs nothing of UCX. */
#ifndef RCX_ABI_COMPILER_H
#define RCX_ABI_COMPILER_H

#include <stddef.h>
#include <stdint.h>

/* A build for debugging gains nothing from it, and would take several times as long. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define RCX_INLINE static inline __attribute__((always_inline))
#else
#define RCX_INLINE static inline
#endif

#define RCX_NOINLINE __attribute__((noinline))
#define RCX_COLD     __attribute__((cold, noinline))
#define RCX_EXPORT   __attribute__((visibility("default")))

/* For what only looks at another thread's state, and can stand a stale or torn view of it. */
#define RCX_ONLOOKER __attribute__((no_sanitize("thread")))

#define RCX_PRINTF(format_arg) __attribute__((format(printf, format_arg, (format_arg) + 1)))

#define rcx_likely(condition)   __builtin_expect(!!(condition), 1)
#define rcx_unlikely(condition) __builtin_expect(!!(condition), 0)

#define RCX_CACHE_LINE      64
#define RCX_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define rcx_container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

RCX_INLINE uint64_t rcx_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

RCX_INLINE uint64_t rcx_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Rounds down; 0 gives 0. */
RCX_INLINE unsigned rcx_log2(uint64_t value)
{
    return 63 - __builtin_clzll(value | 1);
}

RCX_INLINE unsigned rcx_log2_up(uint64_t value)
{
    return value <= 1 ? 0 : rcx_log2(value - 1) + 1;
}

#endif
