/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs each job of a plan in a child. */
#include "tools/rcx/bench/runner.h"

#include "tools/rcx/support/adapter_control.h"
#include "tools/rcx/support/child.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    JOB_LIMIT_SECONDS = 300,
    BURST_LIMIT_SECONDS = 10,
    TIMING_ROUNDS = 5,
};

static pid_t start_job(const struct mailbox *mailbox)
{
    const struct job *job = mailbox->contents;
    const bool coalesces = job->row.coalesces && transport_is_rcx(job->transport);
    char devices[64];
    snprintf(devices, sizeof(devices), "UCX_NET_DEVICES=%s", job->device.text);
    const char *const environment[] = {
        transport_is_dc(job->transport)        ? "UCX_TLS=dc_mlx5"
        : job->transport == TRANSPORT_RCX_XRC  ? "UCX_TLS=xrc_mlx5"
        : job->transport == TRANSPORT_RC_VERBS ? "UCX_TLS=rc_verbs,ud_verbs:aux"
                                               : "UCX_TLS=rc_mlx5,ud_mlx5:aux",
        devices,
        "OMPI_MCA_pml=ucx",
        "OMPI_MCA_btl=self",
        "OMPI_MCA_opal_common_ucx_tls=any",
        /* Under single-stepping, Open MPI's timer would run its event loop in every call. */
        "OMPI_MCA_mpi_event_tick_rate=0",
        "OMPI_MCA_spml=ucx",
        "SHMEM_SYMMETRIC_SIZE=8M",
        coalesces ? "UCX_RC_MLX5_COALESCE=y" : NULL,
        /* Stepping takes longer than a request is held, so the backstop must keep out of it. */
        job->measures & MEASURE_WIRE ? NULL : "UCX_RC_MLX5_MAX_HOLD_TIME=100s",
        NULL,
    };
    static const char *const mpirun[] = {"mpirun",      "-n",        "2",    "--host",
                                         "localhost:2", "--bind-to", "none", NULL};

    return child_start(&(struct child_spec){
        .transport = job->transport,
        .mailbox = mailbox,
        .launcher = runs_under_mpirun(&job->row) ? mpirun : NULL,
        .environment = environment,
    });
}

static struct result run_job(const struct plan *plan, size_t row, enum transport transport,
                             const struct bench_options *options)
{
    struct mailbox mailbox = mailbox_create(sizeof(struct job));
    struct job *job = mailbox.contents;
    job->row = plan->rows[row];
    job->transport = transport;
    job->device = plan->device;
    job->measures = options->measures;
    snprintf(job->profile_path, sizeof(job->profile_path), "%s", options->profile_path);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        job->result.values[metric] = NAN;
    }
    sem_init(&job->turns[0], true, 0);
    sem_init(&job->turns[1], true, 0);

    child_wait(start_job(&mailbox), JOB_LIMIT_SECONDS + BURST_LIMIT_SECONDS * job->row.bursts,
               &job->result.outcome);
    const struct result result = job->result;
    mailbox_destroy(&mailbox);
    return result;
}

static void keep_best_times(struct result *best, const struct result *other)
{
    best->outcome = other->outcome;
    double *values = best->values;
    values[POST_NS] = fmin(values[POST_NS], other->values[POST_NS]);
    values[COMPLETION_NS] = fmin(values[COMPLETION_NS], other->values[COMPLETION_NS]);
    values[WHOLE_NS] = values[POST_NS] + values[COMPLETION_NS];
    values[SLOWEST_POST_NS] = fmax(values[SLOWEST_POST_NS], other->values[POST_NS]);
    values[SLOWEST_WHOLE_NS] = fmax(values[SLOWEST_WHOLE_NS], other->values[WHOLE_NS]);
}

/* In a process of its own, where the backstop works as it does in any program. */
static void measure_wire(struct plan *plan, size_t row, enum transport transport,
                         struct bench_options options)
{
    struct result *result = &plan->results[row][transport];
    options.measures = MEASURE_WIRE;
    const struct result wire = run_job(plan, row, transport, &options);
    result->outcome = wire.outcome;
    result->values[LATENCY_US] = wire.values[LATENCY_US];
    result->values[MILLIONS_PER_SECOND] = wire.values[MILLIONS_PER_SECOND];
}

/* A processor's speed drifts, so the transports take several turns where a job starts quickly. */
static void run_row(struct plan *plan, size_t row, struct bench_options options)
{
    const bool is_quick = plan->rows[row].endpoints == 1 && !runs_under_mpirun(&plan->rows[row]);
    const bool wire_apart = plan->rows[row].coalesces && (options.measures & MEASURE_WIRE) &&
                            options.measures != MEASURE_WIRE;
    if (wire_apart) {
        options.measures &= ~MEASURE_WIRE;
    }
    const int rounds = (options.measures & MEASURE_TIME) && is_quick ? TIMING_ROUNDS : 1;
    for (int round = 0; round < rounds; round++) {
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            struct result *best = &plan->results[row][transport];
            if (round == 0 && plan->transports[transport]) {
                *best = run_job(plan, row, transport, &options);
            } else if (best->outcome.verdict == VERDICT_PASSED) {
                const struct result again = run_job(plan, row, transport, &options);
                keep_best_times(best, &again);
            }
        }
        options.measures = MEASURE_TIME;
    }
    for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
        struct result *result = &plan->results[row][transport];
        if (wire_apart && result->outcome.verdict == VERDICT_PASSED) {
            measure_wire(plan, row, transport, options);
        }
        if (plan->mmio_ns != 0) {
            result->values[MODELLED_NS] =
                result->values[WHOLE_NS] + plan->mmio_ns * result->values[MMIO_WRITES];
        }
    }
}

bool runner_run_plan(struct plan *plan, const struct bench_options *options)
{
    bool all_ran = true;
    for (size_t row = 0; row < plan->row_count; row++) {
        if (!options->quiet) {
            fprintf(stderr, "[%zu/%zu] %s\n", row + 1, plan->row_count, plan->rows[row].label);
        }
        run_row(plan, row, *options);
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            all_ran &= plan->results[row][transport].outcome.verdict != VERDICT_FAILED;
        }
    }
    return all_ran;
}

/*
 * On another core, the simulated adapter's thread would pull the rings into that core's cache, and
 * host times would vary severalfold with where the scheduler put it. Threads inherit this.
 */
static void stay_on_one_core(void)
{
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof(core), &core);
}

/* Leaves the kernel to tear down what may be thousands of endpoints. */
void runner_work_as_child(struct job *job)
{
    outcome_report_to(&job->result.outcome);
    if (adapter_is_simulated() && (job->measures & MEASURE_TIME)) {
        stay_on_one_core();
    }
    switch (job->row.operation) {
    case OP_UCP_TAG:
        run_ucp_job(job);
        break;
    case OP_MPI:
    case OP_MPI_STREAM:
        run_mpi_job(job);
        break;
    case OP_SHMEM_PUT:
        run_shmem_job(job);
        break;
    case OP_MEMORY:
        run_memory_job(job);
        break;
    case OP_LEND:
        run_lend_job(job);
        break;
    default:
        run_uct_job(job);
    }
    job->result.outcome.verdict = VERDICT_PASSED;
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}
