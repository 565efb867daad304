/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx verify: reads the options, runs the scenarios, and writes the report. */
#include "tools/common/launch.h"
#include "tools/rcx/support/adapter.h"
#include "tools/rcx/support/cli.h"
#include "tools/rcx/verify/session.h"

#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_STREAM_LENGTH = 70000,
    MAX_STREAM_LENGTH = 10000000,
    NAME_WIDTH = 21,
};

static const char usage[] =
    "Usage: rcx verify [OPTION]...                  on one host\n"
    "       rcx verify --listen ADDRESS[:PORT]      on the first of two hosts\n"
    "       rcx verify --connect HOST[:PORT]        on the second\n"
    "Checks the data of every operation, with each offload that the adapter has and against a\n"
    "stock peer; measures rcx beside stock; and writes one report.\n"
    "\n"
    "  --device PORT  such as mlx5_0:1 (default: the first that is active)\n"
    "  --report FILE  where the report goes (default: rcx-report.txt)\n"
    "  --only LIST    run only these scenarios\n"
    "  --list         list the scenarios\n"
    "  --messages N   the length of each scenario's stream (default: 70000)\n"
    "  --no-bench     leave out 'rcx bench'\n"
    "\n"
    "The TCP port is 18530 unless given. The exit status is 0 if all that the adapter offers "
    "passed.\n";

struct settings {
    const char *device;
    const char *report_path;
    bool runs_bench;
};

static FILE *output;
static FILE *report;

/* Prints to the user and into the report. */
PRINTF_LIKE(1) static void say(const char *format, ...)
{
    FILE *const streams[] = {output, report};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        va_list arguments;
        va_start(arguments, format);
        vfprintf(streams[i], format, arguments);
        va_end(arguments);
        fflush(streams[i]);
    }
}

static void print_scenario(FILE *stream, const struct scenario *scenario)
{
    fprintf(stream, "%-*s%s with %s", NAME_WIDTH, scenario->name,
            transport_name(scenario->transports[0]), transport_name(scenario->transports[1]));
    for (const char *const *setting = scenario->settings; *setting != NULL; setting++) {
        fprintf(stream, ", %s", *setting);
    }
    fputc('\n', stream);
}

static uint64_t choose_scenarios(char *list)
{
    uint64_t chosen = 0;
    while (list != NULL) {
        const char *name = strsep(&list, ",");
        size_t index = 0;
        while (index < scenario_count && strcmp(scenarios[index].name, name) != 0) {
            index++;
        }
        if (index == scenario_count) {
            cli_refuse("unknown scenario '%s' (--list names them)", name);
        }
        chosen |= UINT64_C(1) << index;
    }
    return chosen;
}

static struct settings parse_arguments(int argc, char **argv, struct session *session)
{
    static const struct option options[] = {
        {"listen", required_argument, NULL, 'l'},
        {"connect", required_argument, NULL, 'c'},
        {"device", required_argument, NULL, 'd'},
        {"report", required_argument, NULL, 'r'},
        {"only", required_argument, NULL, 'o'},
        {"messages", required_argument, NULL, 'm'},
        {"list", no_argument, NULL, 'L'},
        {"no-bench", no_argument, NULL, 'n'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    struct settings settings = {.device = "", .report_path = "rcx-report.txt", .runs_bench = true};
    struct host_facts *ours = &session->ours;
    for (int option; (option = cli_next_option(argc, argv, options, usage)) != -1;) {
        switch (option) {
        case 'l':
        case 'c':
            if (session->role != ROLE_ALONE) {
                cli_refuse("give one --listen or one --connect");
            }
            session->role = option == 'l' ? ROLE_LISTENING : ROLE_CONNECTING;
            session->address = tcp_address_parse(optarg);
            break;
        case 'd':
            settings.device = optarg;
            break;
        case 'r':
            settings.report_path = optarg;
            break;
        case 'o':
            ours->chosen |= choose_scenarios(optarg);
            break;
        case 'm':
            ours->stream_length =
                cli_number("--messages", optarg, (struct range){1, MAX_STREAM_LENGTH});
            break;
        case 'L':
            for (size_t i = 0; i < scenario_count; i++) {
                print_scenario(output, &scenarios[i]);
            }
            exit(EXIT_SUCCESS);
        default:
            settings.runs_bench = false;
        }
    }

    if (session->role == ROLE_LISTENING && (ours->chosen != 0 || ours->stream_length != 0)) {
        cli_refuse("--only and --messages belong on the side that connects");
    }
    ours->chosen = ours->chosen != 0 ? ours->chosen : UINT64_MAX;
    ours->stream_length = ours->stream_length != 0 ? ours->stream_length : DEFAULT_STREAM_LENGTH;
    return settings;
}

/* Runs another of rcx's commands, and keeps what it prints on standard output. */
static bool run_command(const char *const argv[], char *text, size_t size)
{
    char *path = launch_find(argv[0]);
    const int fd = child_output_create();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
    pid_t child;
    int status = -1;
    if (path != NULL &&
        posix_spawn(&child, path, &actions, NULL, (char *const *)argv, environ) == 0) {
        waitpid(child, &status, 0);
    }
    posix_spawn_file_actions_destroy(&actions);
    free(path);
    child_output_take(fd, text, size);
    return status == 0;
}

static void start_report(const char *path)
{
    report = fopen(path, "we");
    if (report == NULL) {
        fail("cannot create %s: %s", path, strerror(errno));
    }
    struct utsname system;
    uname(&system);
    char date[32];
    strftime(date, sizeof(date), "%F %T UTC", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    fprintf(report, "Report of %s, %s\n%s %s on %s\n", PACKAGE_STRING, date, system.sysname,
            system.release, system.machine);
}

static void examine_host(struct host_facts *ours, const struct settings *settings)
{
    const bool works = run_command((const char *[]){"rcx-doctor", NULL}, ours->examination,
                                   sizeof(ours->examination));
    fprintf(report, "\n== This host ==\n%s", ours->examination);
    if (!works) {
        fputs(ours->examination, output);
        say("\nVerdict: FAILED before any transfer. The report is %s.\n", settings->report_path);
        exit(EXIT_FAILURE);
    }
    ours->device = domain_choose_device(settings->device);
}

/* The rank whose record tells what happened: a failure comes first, and a cause before its echo. */
static unsigned telling_rank(const struct record records[2])
{
    return records[1].outcome.verdict == VERDICT_FAILED &&
           (records[0].outcome.verdict != VERDICT_FAILED ||
            strcmp(records[0].outcome.reason, PEER_GONE) == 0);
}

static enum verdict tell_outcome(const struct scenario *scenario, const struct record records[2])
{
    const unsigned rank = telling_rank(records);
    const struct record *record = &records[rank];
    say("%-*s%s", NAME_WIDTH, scenario->name,
        record->outcome.verdict == VERDICT_FAILED ? "FAILED"
                                                  : verdict_name(record->outcome.verdict));
    if (record->outcome.verdict == VERDICT_FAILED) {
        say(" in %s, on side %u (%s): %s", record->stage, rank,
            transport_name(scenario->transports[rank]), record->outcome.reason);
    } else if (record->outcome.verdict == VERDICT_SKIPPED) {
        say(": %s", record->outcome.reason);
    } else if (record->not_offered[0] != '\0') {
        say("; not offered: %s", record->not_offered);
    }
    if (record->outcome.verdict == VERDICT_PASSED && (scenario->checks & CHECKS_SPEED)) {
        say("; latency %.2f us, %.2f million messages/s", record->speed.latency_us,
            record->speed.millions_per_second);
    }
    say("\n");
    return record->outcome.verdict;
}

static void write_details(const struct scenario *scenario, const struct record records[2])
{
    fputc('\n', report);
    print_scenario(report, scenario);
    for (unsigned rank = 0; rank < 2; rank++) {
        const struct record *record = &records[rank];
        fprintf(report, "side %u %s%s%s\nchecks passed: %s\n%s", rank,
                verdict_name(record->outcome.verdict),
                record->outcome.reason[0] != '\0' ? ": " : "", record->outcome.reason,
                record->passed, record->log);
    }
}

static void run_scenarios(struct session *session, unsigned counts[])
{
    struct record(*records)[2] = allocate(scenario_count, sizeof(*records));
    for (unsigned i = 0; i < scenario_count; i++) {
        if (session->ours.chosen >> i & 1) {
            session_run(session, i, records[i]);
            counts[tell_outcome(&scenarios[i], records[i])]++;
        }
    }
    fputs("\n== Details ==\n", report);
    for (unsigned i = 0; i < scenario_count; i++) {
        if (session->ours.chosen >> i & 1) {
            write_details(&scenarios[i], records[i]);
        }
    }
    free(records);
}

static bool run_bench(const struct device_name *device)
{
    static char tables[16384];
    say("\n== Costs on this host ==\n");
    const bool passed =
        run_command((const char *[]){"rcx-bench", "--rows=core", "--transports=rcx,rc_mlx5",
                                     "--device", device->text, NULL},
                    tables, sizeof(tables));
    say("%s", tables);
    return passed;
}

int main(int argc, char **argv)
{
    output = cli_start("rcx verify");
    struct run *run = child_mailbox(argc, argv, sizeof(*run));
    if (run != NULL) {
        run_checks(run);
        return EXIT_SUCCESS;
    }

    static struct session session;
    const struct settings settings = parse_arguments(argc, argv, &session);
    start_report(settings.report_path);
    examine_host(&session.ours, &settings);
    session_open(&session);
    if (session.role == ROLE_ALONE) {
        say("\n== Scenarios, between two processes on %s ==\n", session.ours.device.text);
    } else {
        fprintf(report, "\n== The other host ==\n%s", session.theirs.examination);
        say("\n== Scenarios, between %s here (side %d) and %s on the other host ==\n",
            session.ours.device.text, session.role == ROLE_LISTENING, session.theirs.device.text);
    }

    unsigned counts[VERDICT_FAILED + 1] = {0};
    run_scenarios(&session, counts);
    const bool bench_failed = settings.runs_bench && !run_bench(&session.ours.device);
    const bool passed = counts[VERDICT_FAILED] == 0 && counts[VERDICT_PASSED] > 0 && !bench_failed;
    say("\nVerdict: %s%s. Scenarios: %u passed, %u skipped, %u failed.%s The report is %s.\n",
        passed ? "PASSED" : "FAILED",
        adapter_is_simulated() ? " on a simulated adapter, which says nothing of hardware" : "",
        counts[VERDICT_PASSED], counts[VERDICT_SKIPPED], counts[VERDICT_FAILED],
        bench_failed ? " The benchmark failed." : "", settings.report_path);
    cli_finish(report);
    cli_finish(output);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
