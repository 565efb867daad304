/* SPDX-License-Identifier: BSD-3-Clause */
/* The arguments of rcx verify. */
#include "tools/rcx/verify/options.h"

#include "tools/rcx/support/cli.h"
#include "tools/rcx/verify/checks.h"

#include <stdlib.h>

enum {
    DEFAULT_STREAM_LENGTH = 70000,
    MAX_STREAM_LENGTH = 10000000,
    DEFAULT_PATIENCE_SECONDS = 300,
    MAX_PATIENCE_SECONDS = 86400,
};

static const char usage[] =
    "Usage: rcx verify [OPTION]...                  on one host\n"
    "       rcx verify --listen ADDRESS[:PORT]      on the first of two hosts\n"
    "       rcx verify --connect HOST[:PORT]        on the second\n"
    "Checks the data of every operation, with each offload that the adapter has and against a\n"
    "stock peer; measures rcx beside stock; and writes one report.\n"
    "\n"
    "  --device PORT  such as mlx5_0:1 (default: the first that is active)\n"
    "  --ucx PATH     use the UCX that is installed there\n"
    "  --report FILE  where the report goes (default: rcx-report.txt, or with --listen\n"
    "                 rcx-report-listener.txt)\n"
    "  --only LIST    run only these scenarios\n"
    "  --checks LIST  make only these checks\n"
    "  --list         list the scenarios and the checks\n"
    "  --messages N   the length of each scenario's stream (default: 70000)\n"
    "  --patience N   stop when failed scenarios have taken N seconds (default: 300)\n"
    "  --no-bench     leave out 'rcx bench'\n"
    "\n"
    "The TCP port is 18530 unless given. The exit status is 0 if all that the adapter offers "
    "passed.\n";

static const char *scenario_name(size_t index)
{
    return index < scenario_count ? scenarios[index].name : NULL;
}

static const char *check_name(size_t index)
{
    return index < check_count ? checks[index].name : NULL;
}

static void print_list(FILE *output)
{
    fputs("Scenarios:\n", output);
    for (size_t i = 0; i < scenario_count; i++) {
        scenario_print(output, &scenarios[i]);
    }
    fputs("\nChecks:\n", output);
    for (size_t i = 0; i < check_count; i++) {
        fprintf(output, "%s\n", checks[i].name);
    }
}

/* Fills in the defaults, and leaves out the scenarios that have none of the chosen checks. */
static struct choice complete(struct choice asked)
{
    struct choice choice = {
        .checks = asked.checks != 0 ? asked.checks : UINT64_MAX,
        .stream_length = asked.stream_length != 0 ? asked.stream_length : DEFAULT_STREAM_LENGTH,
        .patience_seconds =
            asked.patience_seconds != 0 ? asked.patience_seconds : DEFAULT_PATIENCE_SECONDS,
    };
    for (size_t i = 0; i < scenario_count; i++) {
        if ((asked.scenarios == 0 || asked.scenarios >> i & 1) &&
            (checks_of(&scenarios[i]) & choice.checks) != 0) {
            choice.scenarios |= UINT64_C(1) << i;
        }
    }
    if (choice.scenarios == 0) {
        cli_refuse("none of those scenarios makes any of those checks");
    }
    return choice;
}

struct options options_parse(int argc, char **argv, FILE *output)
{
    static const struct option known[] = {
        {"listen", required_argument, NULL, 'l'},
        {"connect", required_argument, NULL, 'c'},
        {"device", required_argument, NULL, 'd'},
        {"report", required_argument, NULL, 'r'},
        {"only", required_argument, NULL, 'o'},
        {"checks", required_argument, NULL, 'k'},
        {"messages", required_argument, NULL, 'm'},
        {"patience", required_argument, NULL, 'p'},
        {"list", no_argument, NULL, 'L'},
        {"no-bench", no_argument, NULL, 'n'},
        CLI_COMMON_OPTIONS,
    };
    struct options options = {.device = "", .runs_bench = true};
    struct choice asked = {0};
    for (int option; (option = cli_next_option(argc, argv, known, usage)) != -1;) {
        switch (option) {
        case 'l':
        case 'c':
            if (options.role != ROLE_ALONE) {
                cli_refuse("give one --listen or one --connect");
            }
            options.role = option == 'l' ? ROLE_LISTENING : ROLE_CONNECTING;
            options.address = tcp_address_parse(optarg);
            break;
        case 'd':
            options.device = optarg;
            break;
        case 'r':
            options.report_path = optarg;
            break;
        case 'o':
            asked.scenarios |= cli_choices("--only", optarg, scenario_name);
            break;
        case 'k':
            asked.checks |= cli_choices("--checks", optarg, check_name);
            break;
        case 'm':
            asked.stream_length =
                cli_number("--messages", optarg, (struct range){1, MAX_STREAM_LENGTH});
            break;
        case 'p':
            asked.patience_seconds =
                cli_number("--patience", optarg, (struct range){1, MAX_PATIENCE_SECONDS});
            break;
        case 'L':
            print_list(output);
            exit(EXIT_SUCCESS);
        default:
            options.runs_bench = false;
        }
    }

    if (options.role == ROLE_LISTENING &&
        (asked.scenarios != 0 || asked.checks != 0 || asked.stream_length != 0 ||
         asked.patience_seconds != 0)) {
        cli_refuse("--only, --checks, --messages and --patience belong on the side that connects");
    }
    /* The hosts of a cluster often share their folders. */
    if (options.report_path == NULL) {
        options.report_path =
            options.role == ROLE_LISTENING ? "rcx-report-listener.txt" : "rcx-report.txt";
    }
    options.choice = complete(asked);
    return options;
}
