/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a job ended. Each job has a process to itself, so one that cannot go on records why and
 * exits, and the command that started it carries on.
 */
#ifndef TOOLS_RCX_SUPPORT_OUTCOME_H
#define TOOLS_RCX_SUPPORT_OUTCOME_H

#include "tools/rcx/support/macros.h"

#include <stddef.h>
#include <ucs/type/status.h>

enum verdict {
    VERDICT_NONE,
    VERDICT_PASSED,
    VERDICT_SKIPPED,
    VERDICT_FAILED,
};

struct outcome {
    enum verdict verdict;
    char reason[400];
};

const char *verdict_name(enum verdict verdict);
PRINTF_LIKE(3)
void outcome_set(struct outcome *outcome, enum verdict verdict, const char *format, ...);

/* Names where fail and skip leave their reason. Until then they print it. */
void outcome_report_to(struct outcome *outcome);

/* These end the process. */
PRINTF_LIKE(1) __attribute__((noreturn)) void fail(const char *format, ...);
PRINTF_LIKE(1) __attribute__((noreturn)) void skip(const char *format, ...);

/* Fails with "cannot ACTION: STATUS" if the status is an error. */
void require(ucs_status_t status, const char *action);

/* Returns zeroed memory, or fails. */
void *allocate(size_t count, size_t size);

#endif
