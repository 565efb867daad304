/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx bench: reads the options, and runs each job of the plan in a child. */
#include "tools/rcx/bench/plan.h"
#include "tools/rcx/bench/report.h"
#include "tools/rcx/support/adapter.h"
#include "tools/rcx/support/child.h"
#include "tools/rcx/support/cli.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_BURSTS = 1000,
    JOB_LIMIT_SECONDS = 300,
    BURST_LIMIT_SECONDS = 10,
    TIMING_ROUNDS = 5,
};

static const char usage[] =
    "Usage: rcx bench [OPTION]...\n"
    "Measures what a message costs the host on rcx, stock rc_mlx5 and stock rc_verbs.\n"
    "\n"
    "  --rows LIST        what to measure (default: core,ucp_tag,memory)\n"
    "  --transports LIST  any of rcx, rc_mlx5 and rc_verbs (default: all)\n"
    "  --measure LIST     any of counts, time and wire, which is latency and message rate\n"
    "                     (default: all; on a simulated adapter, counts and time)\n"
    "  --bursts N         count N bursts of 32 messages (default: 12; 4 in the sweep)\n"
    "  --device PORT      such as mlx5_0:1 (default: the first that is active)\n"
    "  --profile FILE     write how often each instruction ran\n"
    "  --json             print JSON instead of tables\n"
    "  --quiet            show no progress\n"
    "\n"
    "A row is OPERATION[:BYTES][@ENDPOINTS], or a group of rows.\n"
    "  Operations  am_short am_bcopy am_zcopy put_short put_bcopy put_zcopy get_bcopy\n"
    "              get_zcopy fadd64 progress batch ucp_tag mpi memory\n"
    "  Groups      core   the main operations, each at one size\n"
    "              stack  a UCP tag send, and an MPI ping-pong (needs Open MPI's mpirun)\n"
    "              scale  1 to 10,000 endpoints\n"
    "              sweep  each operation over its sizes\n"
    "              all\n";

struct settings {
    const char *device;
    const char *profile_path;
    enum measure measures;
    unsigned bursts; /* 0 for each row's own */
    bool json;
    bool quiet;
};

/* Returns a bit for each name in a comma-separated list. */
static unsigned parse_choices(const char *what, const char *list, const char *const names[3])
{
    unsigned chosen = 0;
    do {
        const size_t length = strcspn(list, ",");
        unsigned index = 0;
        while (index < 3 &&
               (strlen(names[index]) != length || strncmp(list, names[index], length) != 0)) {
            index++;
        }
        if (index == 3) {
            cli_refuse("%s takes %s, %s and %s, not '%.*s'", what, names[0], names[1], names[2],
                       (int)length, list);
        }
        chosen |= 1U << index;
        list += length;
    } while (*list++ != '\0');
    return chosen;
}

static struct settings parse_arguments(int argc, char **argv, struct plan *plan)
{
    static const struct option options[] = {
        {"rows", required_argument, NULL, 'r'},
        {"transports", required_argument, NULL, 't'},
        {"measure", required_argument, NULL, 'm'},
        {"bursts", required_argument, NULL, 'b'},
        {"device", required_argument, NULL, 'd'},
        {"profile", required_argument, NULL, 'p'},
        {"json", no_argument, NULL, 'j'},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    static const char *const measure_names[] = {"counts", "time", "wire"};
    const char *const transport_names[] = {transport_name(0), transport_name(1), transport_name(2)};

    struct settings settings = {
        .device = "",
        .profile_path = "",
        .measures = MEASURE_COUNTS | MEASURE_TIME | (adapter_is_simulated() ? 0 : MEASURE_WIRE),
    };
    unsigned transports = ~0U;
    for (int option; (option = cli_next_option(argc, argv, options, usage)) != -1;) {
        switch (option) {
        case 'r':
            plan_add_rows(plan, optarg);
            break;
        case 't':
            transports = parse_choices("--transports", optarg, transport_names);
            break;
        case 'm':
            settings.measures = parse_choices("--measure", optarg, measure_names);
            break;
        case 'b':
            settings.bursts = cli_number("--bursts", optarg, (struct range){1, MAX_BURSTS});
            break;
        case 'd':
            settings.device = optarg;
            break;
        case 'p':
            settings.profile_path = optarg;
            break;
        case 'j':
            settings.json = true;
            break;
        default:
            settings.quiet = true;
        }
    }

    if (*settings.profile_path != '\0' && !(settings.measures & MEASURE_COUNTS)) {
        cli_refuse("--profile needs counts among --measure");
    }
    if (plan->row_count == 0) {
        plan_add_rows(plan, "core,ucp_tag,memory");
    }
    for (size_t row = 0; settings.bursts != 0 && row < plan->row_count; row++) {
        plan->rows[row].bursts = settings.bursts;
    }
    for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
        plan->transports[transport] = transports >> transport & 1;
    }
    return settings;
}

static void start_profile(const char *path)
{
    FILE *file = fopen(path, "we");
    if (file == NULL) {
        fail("cannot create %s: %s", path, strerror(errno));
    }
    fputs("row\ttransport\tphase\tper_message\tfile\toffset\tsymbol\n", file);
    cli_finish(file);
}

static pid_t start_job(const struct mailbox *mailbox)
{
    const struct job *job = mailbox->contents;
    char devices[64];
    snprintf(devices, sizeof(devices), "UCX_NET_DEVICES=%s", job->device.text);
    const char *const environment[] = {
        job->transport == TRANSPORT_RC_VERBS ? "UCX_TLS=rc_verbs,ud_verbs:aux"
                                             : "UCX_TLS=rc_mlx5,ud_mlx5:aux",
        devices,
        "OMPI_MCA_pml=ucx",
        "OMPI_MCA_btl=self",
        "OMPI_MCA_opal_common_ucx_tls=any",
        /* Under single-stepping, Open MPI's timer would run its event loop in every call. */
        "OMPI_MCA_mpi_event_tick_rate=0",
        NULL,
    };
    static const char *const mpirun[] = {"mpirun",      "-n",        "2",    "--host",
                                         "localhost:2", "--bind-to", "none", NULL};

    return child_start(&(struct child_spec){
        .transport = job->transport,
        .mailbox = mailbox,
        .launcher = job->row.operation == OP_MPI ? mpirun : NULL,
        .environment = environment,
    });
}

static struct result run_job(const struct plan *plan, size_t row, enum transport transport,
                             const struct settings *settings)
{
    struct mailbox mailbox = mailbox_create(sizeof(struct job));
    struct job *job = mailbox.contents;
    job->row = plan->rows[row];
    job->transport = transport;
    job->device = plan->device;
    job->measures = settings->measures;
    snprintf(job->profile_path, sizeof(job->profile_path), "%s", settings->profile_path);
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
}

/* A processor's speed drifts, so the transports take several turns where a job is quick to start.
 */
static void run_row(struct plan *plan, size_t row, struct settings settings)
{
    const bool is_quick = plan->rows[row].endpoints == 1 && plan->rows[row].operation != OP_MPI;
    const int rounds = (settings.measures & MEASURE_TIME) && is_quick ? TIMING_ROUNDS : 1;
    for (int round = 0; round < rounds; round++) {
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            struct result *best = &plan->results[row][transport];
            if (round == 0 && plan->transports[transport]) {
                *best = run_job(plan, row, transport, &settings);
            } else if (best->outcome.verdict == VERDICT_PASSED) {
                const struct result again = run_job(plan, row, transport, &settings);
                keep_best_times(best, &again);
            }
        }
        settings.measures = MEASURE_TIME;
    }
}

static bool run_plan(struct plan *plan, const struct settings *settings)
{
    bool all_ran = true;
    for (size_t row = 0; row < plan->row_count; row++) {
        if (!settings->quiet) {
            fprintf(stderr, "[%zu/%zu] %s\n", row + 1, plan->row_count, plan->rows[row].label);
        }
        run_row(plan, row, *settings);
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
static __attribute__((noreturn)) void work_as_child(struct job *job)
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
        run_mpi_job(job);
        break;
    case OP_MEMORY:
        run_memory_job(job);
        break;
    default:
        run_uct_job(job);
    }
    job->result.outcome.verdict = VERDICT_PASSED;
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    FILE *output = cli_start("rcx bench");
    struct job *job = child_mailbox(argc, argv, sizeof(*job));
    if (job != NULL) {
        work_as_child(job);
    }

    static struct plan plan;
    const struct settings settings = parse_arguments(argc, argv, &plan);
    plan.device = domain_choose_device(settings.device);
    if (*settings.profile_path != '\0') {
        start_profile(settings.profile_path);
    }

    const bool all_ran = run_plan(&plan, &settings);
    (settings.json ? report_json : report_tables)(output, &plan);
    cli_finish(output);
    return all_ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
