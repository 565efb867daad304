/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs each job of a plan in a child. */
#ifndef TOOLS_RCX_BENCH_RUNNER_H
#define TOOLS_RCX_BENCH_RUNNER_H

#include "tools/rcx/bench/plan.h"

struct bench_options {
    const char *device;
    const char *profile_path;
    enum measure measures;
    unsigned bursts; /* 0 for each row's own */
    bool json;
    bool quiet;
};

/* Fills in the plan's results. False if a job failed. */
bool runner_run_plan(struct plan *plan, const struct bench_options *options);

__attribute__((noreturn)) void runner_work_as_child(struct job *job);

#endif
