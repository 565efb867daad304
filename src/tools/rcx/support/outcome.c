/* SPDX-License-Identifier: BSD-3-Clause */
/* How a job ended. */
#include "tools/rcx/support/outcome.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct outcome *destination;

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_NONE] = "not run",
        [VERDICT_PASSED] = "passed",
        [VERDICT_SKIPPED] = "skipped",
        [VERDICT_FAILED] = "failed",
    };
    return names[verdict];
}

void outcome_set(struct outcome *outcome, enum verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->reason, sizeof(outcome->reason), format, arguments);
    va_end(arguments);
    outcome->verdict = verdict;
}

void outcome_report_to(struct outcome *outcome)
{
    destination = outcome;
}

/* Skips exit handlers: UCX's would complain of every object that the job still holds. */
static __attribute__((noreturn)) void end_job(enum verdict verdict, const char *format,
                                              va_list arguments)
{
    if (destination == NULL) {
        vwarnx(format, arguments);
    } else if (destination->verdict != VERDICT_FAILED) {
        vsnprintf(destination->reason, sizeof(destination->reason), format, arguments);
        destination->verdict = verdict;
    }
    fflush(NULL);
    _exit(verdict == VERDICT_FAILED ? EXIT_FAILURE : EXIT_SUCCESS);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    end_job(VERDICT_FAILED, format, arguments);
}

void skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    end_job(VERDICT_SKIPPED, format, arguments);
}

void require(ucs_status_t status, const char *action)
{
    if (UCS_STATUS_IS_ERR(status)) {
        fail("cannot %s: %s", action, ucs_status_string(status));
    }
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (memory == NULL) {
        fail("out of memory for %zu objects of %zu bytes", count, size);
    }
    return memory;
}
