/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts and times bursts of messages while the adapter is held still. */
#include "tools/rcx/bench/meter.h"

#include "tools/rcx/bench/mmio.h"
#include "tools/rcx/bench/profile.h"
#include "tools/rcx/support/adapter_control.h"

#include <math.h>
#include <stdlib.h>

enum {
    TIMED_CYCLES = 12,
    CLOCK_SAMPLES = 1000,
    WRITE_COMBINING_BYTES = 64,
};

void meter_release_adapter(const struct meter *meter)
{
    if (meter->tallies != NULL) {
        mmio_unwatch();
    }
    adapter_release();
}

void meter_hold_adapter(const struct meter *meter)
{
    adapter_settle();
    adapter_hold();
    if (meter->tallies != NULL) {
        mmio_watch();
    }
}

static void run_bursts(struct traffic *traffic, struct meter *meter, unsigned count)
{
    meter_hold_adapter(meter);
    for (unsigned i = 0; i < count; i++) {
        traffic->run_burst(traffic, meter);
    }
    meter_release_adapter(meter);
}

void meter_warm_up(struct traffic *traffic)
{
    run_bursts(traffic, &(struct meter){0}, 2 * CYCLE_MESSAGES / traffic->window);
}

/* UCP and MPI choose a transport themselves; the executed addresses show which. */
static void check_who_ran(const struct tally *post, enum transport transport)
{
    const bool rcx_ran = profile_count_in(post, "librcx") > 0;
    const bool stock_ran = profile_count_in(post, "libuct_ib") > 0;
    if (transport_is_rcx(transport) ? !rcx_ran : rcx_ran || !stock_ran) {
        fail("the messages did not go through %s", transport_name(transport));
    }
}

/* UCP polls stock's UD beside either transport, so that is in both counts. */
static uint64_t count_in_transports(const struct tally *tally)
{
    return profile_count_in(tally, "librcx") + profile_count_in(tally, "libuct_ib");
}

static void count(struct traffic *traffic, struct job *job)
{
    if (!stepper_start()) {
        job->result.could_not_count = true;
        return;
    }
    const bool sees_mmio = mmio_find();
    struct meter meter = {.tallies = allocate(PHASE_COUNT, sizeof(struct tally))};
    run_bursts(traffic, &meter, counted_windows(&job->row));
    stepper_stop();

    const struct tally *post = &meter.tallies[PHASE_POST];
    const struct tally *rest = &meter.tallies[PHASE_COMPLETION];
    check_who_ran(post, job->transport);

    const double messages = (double)counted_windows(&job->row) * job->row.window;
    const uint64_t post_caller = profile_count_in_program(post);
    double *values = job->result.values;
    values[POST_INSTRUCTIONS] = (double)post->instructions / messages;
    values[WHOLE_INSTRUCTIONS] = (double)(post->instructions + rest->instructions) / messages;
    values[POST_CALLER_INSTRUCTIONS] = (double)post_caller / messages;
    values[WHOLE_CALLER_INSTRUCTIONS] =
        (double)(post_caller + profile_count_in_program(rest)) / messages;
    values[WHOLE_TRANSPORT_INSTRUCTIONS] =
        (double)(count_in_transports(post) + count_in_transports(rest)) / messages;
    values[POST_FENCES] = (double)post->fences / messages;
    values[WHOLE_FENCES] = (double)(post->fences + rest->fences) / messages;
    values[WHOLE_LOCKED] = (double)(post->locked + rest->locked) / messages;
    if (sees_mmio) {
        values[DOORBELLS] = (double)(post->doorbells + rest->doorbells) / messages;
    }
    if (sees_mmio && !post->mmio_unknown && !rest->mmio_unknown) {
        values[MMIO_BYTES] = (double)(post->mmio_bytes + rest->mmio_bytes) / messages;
        values[MMIO_WRITES] = fmax(values[DOORBELLS], values[MMIO_BYTES] / WRITE_COMBINING_BYTES);
    }

    if (job->profile_path[0] != '\0') {
        profile_append(job, "post", post);
        profile_append(job, "completion", rest);
    }
    free(meter.tallies);
}

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t clock_cost_ns(void)
{
    int64_t cost = INT64_MAX;
    for (int i = 0; i < CLOCK_SAMPLES; i++) {
        const int64_t start = clock_ns();
        cost = least(cost, clock_ns() - start);
    }
    return cost;
}

/*
 * Other work on the machine only adds time, so the shortest sample is the truest. Bursts differ
 * in the work that is done only at times, so each is compared with those at its place in a cycle.
 */
static void time_cycles(struct traffic *traffic, struct result *result)
{
    int64_t best[CYCLE_MESSAGES][PHASE_COUNT] = {0};
    const unsigned cycle = CYCLE_MESSAGES / traffic->window;
    const int64_t clock_cost = clock_cost_ns();
    meter_hold_adapter(&(struct meter){0});
    for (unsigned burst = 0; burst < TIMED_CYCLES * cycle; burst++) {
        struct meter meter = {.clock_cost_ns = clock_cost};
        traffic->run_burst(traffic, &meter);
        int64_t *place = best[burst % cycle];
        for (int phase = 0; phase < PHASE_COUNT; phase++) {
            place[phase] = burst < cycle ? meter.ns[phase] : least(place[phase], meter.ns[phase]);
        }
    }
    adapter_release();

    double *values = result->values;
    values[POST_NS] = values[COMPLETION_NS] = 0;
    for (unsigned burst = 0; burst < cycle; burst++) {
        values[POST_NS] += (double)best[burst][PHASE_POST] / CYCLE_MESSAGES;
        values[COMPLETION_NS] += (double)best[burst][PHASE_COMPLETION] / CYCLE_MESSAGES;
    }
    values[SLOWEST_POST_NS] = values[POST_NS];
    values[SLOWEST_WHOLE_NS] = values[WHOLE_NS] = values[POST_NS] + values[COMPLETION_NS];
}

void meter_measure(struct traffic *traffic, struct job *job)
{
    if (job->measures & MEASURE_COUNTS) {
        count(traffic, job);
    }
    if (job->measures & MEASURE_TIME) {
        time_cycles(traffic, &job->result);
    }
}
