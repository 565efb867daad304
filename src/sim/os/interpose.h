/* SPDX-License-Identifier: BSD-3-Clause */
/* How the library stands in for the C library's functions. */
#ifndef SIM_OS_INTERPOSE_H
#define SIM_OS_INTERPOSE_H

#include "sim/base/util.h"

#include <dlfcn.h>

/*
 * Exports a function under a name of the C library's. Its own name differs, so that it clashes
 * with no declaration or fortified wrapper in the system's headers.
 */
#define INTERPOSE(name, function)                                                                  \
    extern __typeof__(function) interposed_##name __asm__(#name) SIM_EXPORT                        \
        __attribute__((alias(#function)))

/* The function that a call would have reached without this library. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *cached;                                                           \
        __typeof__(name) *found = __atomic_load_n(&cached, __ATOMIC_RELAXED);                      \
        if (!found) {                                                                              \
            found = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                   \
            __atomic_store_n(&cached, found, __ATOMIC_RELAXED);                                    \
        }                                                                                          \
        found;                                                                                     \
    })

#endif
