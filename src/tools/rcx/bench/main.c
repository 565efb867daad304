/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx bench: reads the options, has the plan run, and prints the results. */
#include "tools/rcx/bench/plan.h"
#include "tools/rcx/bench/report.h"
#include "tools/rcx/bench/runner.h"
#include "tools/rcx/support/adapter_control.h"
#include "tools/rcx/support/child.h"
#include "tools/rcx/support/cli.h"
#include "tools/rcx/support/ucx.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_BURSTS = 1000,
    MAX_MMIO_NS = 100000,
};

static const char usage[] =
    "Usage: rcx bench [OPTION]...\n"
    "Measures what a message costs the host on rcx and on stock.\n"
    "\n"
    "  --rows LIST        what to measure (default: core,ucp_tag,memory; on a real adapter also\n"
    "                     am_short+coalesce and put_short+coalesce)\n"
    "  --transports LIST  any of rcx, rc_mlx5 and rc_verbs (default: these three), and of\n"
    "                     rcx_xrc, rcx_dc and dc_mlx5; rcx with dc_mlx5 brings rcx_dc too\n"
    "  --measure LIST     any of counts, time and wire, which is latency and message rate\n"
    "                     (default: all; on a simulated adapter, counts and time)\n"
    "  --bursts N         count N bursts of 32 messages (default: 12; 4 in the sweep)\n"
    "  --device PORT      such as mlx5_0:1 (default: the first that is active)\n"
    "  --ucx PATH         use the UCX that is installed there\n"
    "  --mmio-ns N        also print host time as a model in which each MMIO write costs N ns\n"
    "  --profile FILE     write how often each instruction ran\n"
    "  --json             print JSON instead of tables\n"
    "  --quiet            show no progress\n"
    "\n"
    "A row is OPERATION[:BYTES][@ENDPOINTS][/WINDOW][+coalesce], or a group of rows. The window\n"
    "is the number of messages between progress calls, or in a list: 1, 2, 4 and so on to 128.\n"
    "  Operations  am_short am_bcopy am_zcopy put_short put_bcopy put_zcopy get_bcopy\n"
    "              get_zcopy fadd64 progress batch put_sgl get_sgl ucp_tag mpi mpi_stream\n"
    "              shmem_put memory\n"
    "              lend (rcx binds and revokes a window; stock registers and deregisters)\n"
    "  Groups      core   the main operations, each at one size\n"
    "              stack  a UCP tag send, and an MPI ping-pong (needs Open MPI's mpirun)\n"
    "              lone   one message at a time, with coalescing off and on\n"
    "              streams  MPI and OpenSHMEM in windows of 64, likewise (needs mpirun too)\n"
    "              windows  short messages over windows, likewise\n"
    "              scale  1 to 10,000 endpoints\n"
    "              sweep  each operation over its sizes\n"
    "              all\n";

static const char *transport_at(size_t index)
{
    return index < TRANSPORT_COUNT ? transport_name(index) : NULL;
}

/* In the order of the bits of enum measure. */
static const char *measure_at(size_t index)
{
    static const char *const names[] = {"counts", "time", "wire", NULL};
    return names[index];
}

static struct bench_options parse_arguments(int argc, char **argv, struct plan *plan)
{
    static const struct option known[] = {
        {"rows", required_argument, NULL, 'r'},    {"transports", required_argument, NULL, 't'},
        {"measure", required_argument, NULL, 'm'}, {"bursts", required_argument, NULL, 'b'},
        {"device", required_argument, NULL, 'd'},  {"mmio-ns", required_argument, NULL, 'M'},
        {"profile", required_argument, NULL, 'p'}, {"json", no_argument, NULL, 'j'},
        {"quiet", no_argument, NULL, 'q'},         CLI_COMMON_OPTIONS,
    };

    struct bench_options options = {
        .device = "",
        .profile_path = "",
        .measures = MEASURE_COUNTS | MEASURE_TIME | (adapter_is_simulated() ? 0 : MEASURE_WIRE),
    };
    unsigned transports = 1U << TRANSPORT_RCX | 1U << TRANSPORT_RC_MLX5 | 1U << TRANSPORT_RC_VERBS;
    for (int option; (option = cli_next_option(argc, argv, known, usage)) != -1;) {
        switch (option) {
        case 'r':
            plan_add_rows(plan, optarg);
            break;
        case 't':
            transports = cli_choices("--transports", optarg, transport_at);
            break;
        case 'm':
            options.measures = cli_choices("--measure", optarg, measure_at);
            break;
        case 'b':
            options.bursts = cli_number("--bursts", optarg, (struct range){1, MAX_BURSTS});
            break;
        case 'd':
            options.device = optarg;
            break;
        case 'M':
            plan->mmio_ns = cli_number("--mmio-ns", optarg, (struct range){1, MAX_MMIO_NS});
            break;
        case 'p':
            options.profile_path = optarg;
            break;
        case 'j':
            options.json = true;
            break;
        default:
            options.quiet = true;
        }
    }

    if (*options.profile_path != '\0' && !(options.measures & MEASURE_COUNTS)) {
        cli_refuse("--profile needs counts among --measure");
    }
    if (plan->mmio_ns != 0 && (~options.measures & (MEASURE_COUNTS | MEASURE_TIME))) {
        cli_refuse("--mmio-ns needs counts and time among --measure");
    }
    if (plan->row_count == 0) {
        plan_add_rows(plan, "core,ucp_tag,memory");
        if (!adapter_is_simulated()) {
            plan_add_rows(plan, "am_short+coalesce,put_short+coalesce");
        }
    }
    for (size_t row = 0; options.bursts != 0 && row < plan->row_count; row++) {
        plan->rows[row].bursts = options.bursts;
    }
    for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
        plan->transports[transport] = transports >> transport & 1;
    }
    plan->transports[TRANSPORT_RCX_DC] |=
        plan->transports[TRANSPORT_RCX] && plan->transports[TRANSPORT_DC_MLX5];
    return options;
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

int main(int argc, char **argv)
{
    FILE *output = cli_start("rcx bench");
    struct job *job = child_mailbox(argc, argv, sizeof(*job));
    if (job != NULL) {
        runner_work_as_child(job);
    }

    static struct plan plan;
    const struct bench_options options = parse_arguments(argc, argv, &plan);
    ucx_load();
    plan.device = domain_choose_device(options.device);
    if (*options.profile_path != '\0') {
        start_profile(options.profile_path);
    }

    const bool all_ran = runner_run_plan(&plan, &options);
    (options.json ? report_json : report_tables)(output, &plan);
    cli_finish(output);
    return all_ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
