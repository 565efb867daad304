/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx verify: runs the scenarios, and writes the report. */
#include "tools/rcx/support/adapter_control.h"
#include "tools/rcx/support/cli.h"
#include "tools/rcx/support/ucx.h"
#include "tools/rcx/verify/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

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

static void examine_host(struct host_facts *ours, const struct options *options)
{
    const bool works = child_run_command((const char *[]){"rcx-doctor", NULL}, ours->examination,
                                         sizeof(ours->examination));
    fprintf(report, "\n== This host ==\n%s", ours->examination);
    if (!works) {
        fputs(ours->examination, output);
        say("\nVerdict: FAILED before any transfer. The report is %s.\n", options->report_path);
        exit(EXIT_FAILURE);
    }
    ours->device = domain_choose_device(options->device);
}

/* How much an outcome explains. When one side fails, the other sees it go, or loses touch. */
static int weight_of(const struct outcome *outcome)
{
    if (outcome->verdict != VERDICT_FAILED) {
        return 0;
    }
    if (strcmp(outcome->reason, PEER_GONE) == 0) {
        return 1;
    }
    return strncmp(outcome->reason, CONNECTION_FAILED, strlen(CONNECTION_FAILED)) == 0 ? 2 : 3;
}

static enum verdict tell_outcome(const struct scenario *scenario, const struct record records[2])
{
    const unsigned rank = weight_of(&records[1].outcome) > weight_of(&records[0].outcome);
    const struct record *record = &records[rank];
    say("%-*s%s", SCENARIO_NAME_WIDTH, scenario->name,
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
    if (record->outcome.verdict == VERDICT_PASSED && record->speed.latency_us > 0) {
        say("; latency %.2f us, %.2f million messages/s", record->speed.latency_us,
            record->speed.millions_per_second);
    }
    say("\n");
    return record->outcome.verdict;
}

static void write_details(const struct scenario *scenario, const struct record records[2])
{
    fputc('\n', report);
    scenario_print(report, scenario);
    for (unsigned rank = 0; rank < 2; rank++) {
        const struct record *record = &records[rank];
        fprintf(report, "side %u %s%s%s\nchecks passed: %s\n%s", rank,
                verdict_name(record->outcome.verdict),
                record->outcome.reason[0] != '\0' ? ": " : "", record->outcome.reason,
                record->passed, record->log);
    }
}

/*
 * A scenario that stalls takes a minute, so a verdict comes in time only if the rest are given up.
 * Both hosts have the same records, and so stop together. False if it gave up.
 */
static bool run_scenarios(struct session *session, unsigned counts[])
{
    const struct choice *choice = &session->ours.choice;
    struct record(*records)[2] = allocate(scenario_count, sizeof(*records));
    uint64_t seconds_lost = 0;
    bool allowed_reordering = false;
    unsigned next = 0;
    for (; next < scenario_count && seconds_lost < choice->patience_seconds; next++) {
        if (choice->scenarios >> next & 1) {
            session_run(session, next, records[next]);
            const enum verdict verdict = tell_outcome(&scenarios[next], records[next]);
            counts[verdict]++;
            allowed_reordering |=
                verdict == VERDICT_PASSED && (scenarios[next].demand == DEMANDS_LEVEL_1 ||
                                              scenarios[next].demand == DEMANDS_LEVEL_2);
            if (verdict == VERDICT_FAILED) {
                seconds_lost += MAX(records[next][0].seconds, records[next][1].seconds);
            }
        }
    }
    if (allowed_reordering && session->role == ROLE_ALONE) {
        say("A run on one host cannot show reordering, since its packets cross no switch.\n"
            "For that, use --listen and --connect on two hosts with several routes between "
            "them.\n");
    }
    const bool has_patience = seconds_lost < choice->patience_seconds;
    if (!has_patience) {
        say("The failures took %" PRIu64 " s, so nothing more is run; --patience allows longer.\n",
            seconds_lost);
    }

    fputs("\n== Details ==\n", report);
    for (unsigned i = 0; i < next; i++) {
        if (choice->scenarios >> i & 1) {
            write_details(&scenarios[i], records[i]);
        }
    }
    free(records);
    return has_patience;
}

static bool run_bench(const struct device_name *device)
{
    static char tables[16384];
    say("\n== Costs on this host ==\n");
    const bool passed =
        child_run_command((const char *[]){"rcx-bench", "--rows=core", "--transports=rcx,rc_mlx5",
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

    const struct options options = options_parse(argc, argv, output);
    ucx_load();
    static struct session session;
    session.role = options.role;
    session.address = options.address;
    session.ours.choice = options.choice;
    start_report(options.report_path);
    examine_host(&session.ours, &options);
    session_open(&session);
    if (session.role == ROLE_ALONE) {
        say("\n== Scenarios, between two processes on %s ==\n", session.ours.device.text);
    } else {
        fprintf(report, "\n== The other host ==\n%s", session.theirs.examination);
        say("\n== Scenarios, between %s here (side %d) and %s on the other host ==\n",
            session.ours.device.text, session.role == ROLE_LISTENING, session.theirs.device.text);
    }

    unsigned counts[VERDICT_FAILED + 1] = {0};
    const bool ran_all = run_scenarios(&session, counts);
    const bool bench_failed = ran_all && options.runs_bench && !run_bench(&session.ours.device);
    const bool passed = counts[VERDICT_FAILED] == 0 && counts[VERDICT_PASSED] > 0 && !bench_failed;
    say("\nVerdict: %s%s. Scenarios: %u passed, %u skipped, %u failed.%s The report is %s.\n",
        passed ? "PASSED" : "FAILED",
        adapter_is_simulated() ? " on a simulated adapter, which says nothing of hardware" : "",
        counts[VERDICT_PASSED], counts[VERDICT_SKIPPED], counts[VERDICT_FAILED],
        bench_failed ? " The benchmark failed." : "", options.report_path);
    cli_finish(report);
    cli_finish(output);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
