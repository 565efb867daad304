/* SPDX-License-Identifier: BSD-3-Clause */
/* One side's run of a scenario. */
#include "tools/rcx/verify/run.h"

#include "tools/rcx/verify/checks.h"
#include "tools/rcx/verify/tag_inbox.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    RUN_SECONDS = 240,
};

struct running run_start(const struct run *run)
{
    const struct scenario *scenario = &scenarios[run->scenario];
    /* At this level rcx names the paths that it chose, which the report is to show. */
    const char *environment[MAX_SCENARIO_SETTINGS + 2] = {"UCX_LOG_LEVEL=info"};
    memcpy(environment + 1, scenario->settings, sizeof(scenario->settings));

    struct running running = {.mailbox = mailbox_create(sizeof(*run)),
                              .output_fd = child_output_create(),
                              .start_ns = clock_ns()};
    memcpy(running.mailbox.contents, run, sizeof(*run));
    fcntl(run->channel.fd, F_SETFD, 0);
    running.child = child_start(&(struct child_spec){
        .transport = scenario->transports[run->rank],
        .mailbox = &running.mailbox,
        .environment = environment,
        .output_fd = running.output_fd,
    });
    close(run->channel.fd);
    return running;
}

void run_finish(struct running *running, struct record *record)
{
    struct run *run = running->mailbox.contents;
    child_wait(running->child, RUN_SECONDS, &run->record.outcome);
    *record = run->record;
    record->seconds = (clock_ns() - running->start_ns) / NS_PER_SECOND + 1;
    child_output_take(running->output_fd, record->log, sizeof(record->log));
    mailbox_destroy(&running->mailbox);
}

static void add_name(char *list, size_t size, const char *name)
{
    const size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used > 0 ? " " : "", name);
}

static void enter_stage(struct record *record, const char *name)
{
    snprintf(record->stage, sizeof(record->stage), "%s", name);
}

void run_checks(struct run *run)
{
    const struct scenario *scenario = &scenarios[run->scenario];
    struct record *record = &run->record;
    outcome_report_to(&record->outcome);

    static struct side side;
    side = (struct side){
        .rank = run->rank, .stream_length = run->choice.stream_length, .channel = run->channel};
    const uct_iface_params_t callbacks = tag_inbox_callbacks();
    enter_stage(record, "set-up");
    side_open(&side, scenario, run->device.text,
              scenario->checks & CHECKS_TAGS ? &callbacks : NULL);

    const uint64_t chosen = run->choice.checks & checks_of(scenario);
    for (const struct check *check = checks; check < checks + check_count; check++) {
        if (!(chosen >> (check - checks) & 1)) {
            continue;
        }
        side_begin_check(&side);
        enter_stage(record, check->name);
        if (check->make(&side)) {
            add_name(record->passed, sizeof(record->passed), check->name);
        } else {
            add_name(record->not_offered, sizeof(record->not_offered), check->name);
        }
    }

    enter_stage(record, "tear-down");
    side_close(&side);
    if (record->passed[0] == '\0') {
        skip("not offered on this adapter");
    }
    record->speed = side.speed;
    record->outcome.verdict = VERDICT_PASSED;
}
