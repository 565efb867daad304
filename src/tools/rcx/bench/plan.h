/* SPDX-License-Identifier: BSD-3-Clause */
/* The rows to measure, as the user names them. */
#ifndef TOOLS_RCX_BENCH_PLAN_H
#define TOOLS_RCX_BENCH_PLAN_H

#include "tools/rcx/bench/job.h"

enum {
    MAX_ROWS = 256,
};

struct plan {
    size_t row_count;
    struct row rows[MAX_ROWS];
    struct result results[MAX_ROWS][TRANSPORT_COUNT];
    bool transports[TRANSPORT_COUNT];
    struct device_name device;
    unsigned mmio_ns; /* what the model charges for an MMIO write; 0 for no model */
};

/* Adds a comma-separated list of groups and rows, as the usage has them. Refuses a bad one. */
void plan_add_rows(struct plan *plan, const char *list);

const char *operation_name(enum operation operation);

#endif
