/* SPDX-License-Identifier: BSD-3-Clause */
/* One-way traffic from a sender to a receiver in the same thread. */
#include "tools/rcx/bench/workload.h"

#include "tools/rcx/support/adapter_control.h"

#include <ucs/sys/compiler_def.h>

enum {
    STALL_SECONDS = 60,
    POLLS_PER_CLOCK_READ = 1024,
    ROUNDS_PER_CLOCK_READ = 16,
};

static const double wire_seconds = 0.25;

static void prepare(struct workload *workload, unsigned count)
{
    if (workload->prepare != NULL) {
        workload->prepare(workload, count);
    }
    workload->prepared = count;
    workload->sent += count;
}

static void check_not_stalled(struct deadline deadline)
{
    if (deadline_passed(deadline)) {
        fail("messages were not delivered intact within %d s", STALL_SECONDS);
    }
}

static ucs_status_t call(struct meter *meter, enum phase phase, post_function function,
                         struct message *message)
{
    meter_count_call(meter, phase, (uintptr_t)function);
    return function(message);
}

static void post_receives(struct workload *workload, struct meter *meter)
{
    for (unsigned i = 0; workload->post_receive != NULL && i < workload->prepared; i++) {
        require(call(meter, PHASE_COMPLETION, workload->post_receive, &workload->messages[i]),
                "post a receive");
    }
}

/* Posts from `next` on until the transport is out of resources, and returns where it stopped. */
static unsigned post_messages(struct workload *workload, struct meter *meter, unsigned next)
{
    const post_function post = workload->post;
    struct message *first = &workload->messages[next];
    if (workload->open_batch != NULL) {
        const ucs_status_t status = call(meter, PHASE_POST, workload->open_batch, first);
        if (status == UCS_ERR_NO_RESOURCE) {
            return next;
        }
        require(status, "start a batch");
    }
    for (; next < workload->prepared;
         next += workload->posts_all_at_once ? workload->prepared : 1) {
        const ucs_status_t status = call(meter, PHASE_POST, post, &workload->messages[next]);
        if (status == UCS_ERR_NO_RESOURCE) {
            break;
        }
        if (UCS_STATUS_IS_ERR(status)) {
            require(status, "post a message");
        }
    }
    if (workload->close_batch != NULL) {
        require(call(meter, PHASE_POST, workload->close_batch, first), "complete a batch");
    }
    return next;
}

/* The last call finds nothing, but is measured too: a transport could put off work until then. */
static void drain(struct workload *workload, struct meter *meter, progress_function progress)
{
    if (progress == NULL) {
        return;
    }
    meter_release_adapter(meter);
    meter_hold_adapter(meter);

    const int64_t start = clock_ns();
    do {
        meter_count_call(meter, PHASE_COMPLETION, (uintptr_t)progress);
    } while (progress(workload) != 0);
    meter_add_time(meter, PHASE_COMPLETION, start);
}

void workload_run_burst(struct traffic *traffic, struct meter *meter)
{
    struct workload *workload = ucs_container_of(traffic, struct workload, traffic);
    const struct deadline deadline = deadline_in(STALL_SECONDS);
    prepare(workload, traffic->window);
    if (workload->post_receive != NULL) {
        const int64_t start = clock_ns();
        post_receives(workload, meter);
        meter_add_time(meter, PHASE_COMPLETION, start);
    }

    unsigned next = 0;
    do {
        check_not_stalled(deadline);
        if (next < traffic->window) {
            const int64_t start = clock_ns();
            next = post_messages(workload, meter, next);
            meter_add_time(meter, PHASE_POST, start);
        }
        if (workload->ends_burst_by_progress) {
            drain(workload, meter, workload->progress_sender);
        }
        drain(workload, meter, workload->progress_receiver);
        drain(workload, meter, workload->progress_sender);
    } while (next < traffic->window || !workload->is_done(workload));
}

static unsigned poll_both(struct workload *workload)
{
    const unsigned events =
        workload->progress_receiver != NULL ? workload->progress_receiver(workload) : 0;
    return events + workload->progress_sender(workload);
}

void workload_send(struct workload *workload, unsigned count)
{
    struct meter unused = {0};
    prepare(workload, count);
    post_receives(workload, &unused);

    struct deadline deadline = {0};
    unsigned next = 0;
    for (unsigned polls = 1; next < count || !workload->is_done(workload); polls++) {
        if (next < count) {
            next = post_messages(workload, &unused, next);
        }
        if (poll_both(workload) == 0) {
            adapter_yield();
        }
        if (polls == POLLS_PER_CLOCK_READ) {
            deadline = deadline_in(STALL_SECONDS);
        } else if (polls % POLLS_PER_CLOCK_READ == 0) {
            check_not_stalled(deadline);
        }
    }
}

/* The mean time from the first of `count` posts until the last is done. */
static double round_us(struct workload *workload, unsigned count)
{
    const int64_t start = clock_ns();
    const struct deadline deadline = deadline_in(wire_seconds);
    unsigned rounds = 0;
    do {
        workload_send(workload, count);
    } while (++rounds % ROUNDS_PER_CLOCK_READ != 0 || !deadline_passed(deadline));
    return (double)(clock_ns() - start) / 1e3 / rounds;
}

void workload_measure(struct workload *workload, struct job *job)
{
    meter_measure(&workload->traffic, job);
    if ((job->measures & MEASURE_WIRE) && workload->progress_sender != NULL) {
        job->result.values[LATENCY_US] = round_us(workload, 1);
        job->result.values[MILLIONS_PER_SECOND] =
            job->row.window / round_us(workload, job->row.window);
    }
}
