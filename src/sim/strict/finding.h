/* SPDX-License-Identifier: BSD-3-Clause */
/* What strict mode's checks share: the report of a finding, and a digest to see changes by. */
#ifndef SIM_STRICT_FINDING_H
#define SIM_STRICT_FINDING_H

#include <stddef.h>
#include <stdint.h>

/* Does nothing outside strict mode. */
__attribute__((format(printf, 1, 2))) void strict_violation(const char *format, ...);

/* Adds bytes to a digest, which starts from 0 and is never 0 again. */
uint64_t strict_digest(uint64_t digest, const void *bytes, size_t length);

#endif
