/* SPDX-License-Identifier: BSD-3-Clause */
/* What the doctor found, with the remedy for all that is not as it should be. */
#ifndef TOOLS_RCX_DOCTOR_FINDINGS_H
#define TOOLS_RCX_DOCTOR_FINDINGS_H

#include "tools/rcx/support/outcome.h"

#include <stdbool.h>
#include <stdio.h>

enum level {
    LEVEL_OK,
    LEVEL_NOTE,    /* rcx works without it */
    LEVEL_WARNING, /* some jobs will fail, or will not use rcx */
    LEVEL_ERROR,   /* rcx cannot work */
};

/* Where a finding belongs: the check's name, and the adapter, port or setting, if any. */
struct topic {
    const char *check;
    const char *subject;
};

PRINTF_LIKE(2) void found_ok(struct topic topic, const char *format, ...);
PRINTF_LIKE(4)
void found(enum level level, struct topic topic, const char *remedy, const char *format, ...);

/* A warning for which the job that is asked about would not use rcx. */
PRINTF_LIKE(3) void found_obstacle(struct topic topic, const char *remedy, const char *format, ...);

/* Makes the verdict one on a job too. */
void findings_concern_a_job(void);
bool findings_let_job_use_rcx(void);

unsigned findings_count(enum level level);
void findings_print(FILE *output);
void findings_print_json(FILE *output);

#endif
