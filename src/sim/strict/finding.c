/* SPDX-License-Identifier: BSD-3-Clause */
/* What strict mode's checks share: the report of a finding, and a digest to see changes by. */
#include "sim/strict/finding.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void strict_violation(const char *format, ...)
{
    char text[256];
    va_list arguments;

    if (sim_options.strict == STRICT_OFF)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "mlx5sim: strict: %s\n", text);
    count(COUNTER_strict_violations);
    if (sim_options.strict == STRICT_ABORT)
        abort();
}

uint64_t strict_digest(uint64_t digest, const void *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;

        if (length - at >= sizeof(word))
            memcpy(&word, (const uint8_t *)bytes + at, sizeof(word));
        else
            memcpy(&word, (const uint8_t *)bytes + at, length - at);
        digest = (digest ^ word) * 0x9e3779b97f4a7c15 + 1;
        digest ^= digest >> 32;
    }
    return digest ? digest : 1;
}
