/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts and times bursts of messages while the adapter is held still. */
#ifndef TOOLS_RCX_BENCH_METER_H
#define TOOLS_RCX_BENCH_METER_H

#include "tools/rcx/bench/job.h"
#include "tools/rcx/bench/stepper.h"
#include "tools/rcx/support/clock.h"

enum phase {
    PHASE_POST,
    PHASE_COMPLETION,
    PHASE_COUNT,
};

/* A zeroed meter only times. */
struct meter {
    struct tally *tallies; /* one for each phase, while counting */
    int64_t ns[PHASE_COUNT];
    int64_t clock_cost_ns;
};

/* Something that sends and completes a window of messages at a time. The adapter is held around it.
 */
struct traffic {
    void (*run_burst)(struct traffic *traffic, struct meter *meter);
    unsigned window;
};

/* Goes before each call that is to be counted. */
static inline void meter_count_call(struct meter *meter, enum phase phase, uintptr_t function)
{
    if (meter->tallies != NULL) {
        stepper_arm(&meter->tallies[phase], function);
    }
}

/* Goes after each stretch that is to be timed. */
static inline void meter_add_time(struct meter *meter, enum phase phase, int64_t start_ns)
{
    meter->ns[phase] += clock_ns() - start_ns - meter->clock_cost_ns;
}

/* Lets the adapter go; then waits until it is done and holds it again. */
void meter_release_adapter(const struct meter *meter);
void meter_hold_adapter(const struct meter *meter);

/* Runs bursts without measuring them, until every lazy set-up has been done. */
void meter_warm_up(struct traffic *traffic);

/* Makes the counts and host times that the job asks for. */
void meter_measure(struct traffic *traffic, struct job *job);

#endif
