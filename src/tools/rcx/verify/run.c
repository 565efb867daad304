/* SPDX-License-Identifier: BSD-3-Clause */
/* One side's run of a scenario. */
#include "tools/rcx/verify/run.h"

#include "tools/rcx/verify/checks.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    RUN_SECONDS = 240,
};

static const struct check {
    const char *name;
    enum check_kind kind;
    bool (*make)(struct side *side);
} checks[] = {
    {"am_short", CHECKS_MESSAGES, check_am_short},
    {"am_short_iov", CHECKS_MESSAGES, check_am_short_iov},
    {"am_bcopy", CHECKS_MESSAGES, check_am_bcopy},
    {"am_zcopy", CHECKS_MESSAGES, check_am_zcopy},
    {"put_short", CHECKS_MEMORY, check_put_short},
    {"put_bcopy", CHECKS_MEMORY, check_put_bcopy},
    {"put_zcopy", CHECKS_MEMORY, check_put_zcopy},
    {"get_bcopy", CHECKS_MEMORY, check_get_bcopy},
    {"get_zcopy", CHECKS_MEMORY, check_get_zcopy},
    {"fence", CHECKS_MEMORY, check_fence},
    {"atomics32", CHECKS_ATOMICS, check_atomics32},
    {"atomics64", CHECKS_ATOMICS, check_atomics64},
    {"tags_expected", CHECKS_TAGS, check_tags_expected},
    {"tags_unexpected", CHECKS_TAGS, check_tags_unexpected},
    {"tags_rendezvous", CHECKS_TAGS, check_tags_rendezvous},
    {"batch", CHECKS_EXTENSIONS, check_batch},
    {"put_notify", CHECKS_EXTENSIONS, check_put_notify},
    {"stream", CHECKS_MESSAGES, check_stream},
    {"speed", CHECKS_SPEED, check_speed},
    {"wakeup", CHECKS_MESSAGES, check_wakeup},
    {"keepalive", CHECKS_MESSAGES, check_keepalive},
};

struct running run_start(const struct run *run)
{
    const struct scenario *scenario = &scenarios[run->scenario];
    /* At this level rcx names the paths that it chose, which the report is to show. */
    const char *environment[MAX_SCENARIO_SETTINGS + 2] = {"UCX_LOG_LEVEL=info"};
    memcpy(environment + 1, scenario->settings, sizeof(scenario->settings));

    struct running running = {.mailbox = mailbox_create(sizeof(*run)),
                              .output_fd = child_output_create()};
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
        .rank = run->rank, .stream_length = run->stream_length, .channel = run->channel};
    const uct_iface_params_t callbacks = tag_callbacks();
    enter_stage(record, "set-up");
    side_open(&side, scenario, run->device.text,
              scenario->checks & CHECKS_TAGS ? &callbacks : NULL);

    for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++) {
        if (!(scenario->checks & check->kind)) {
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
    record->speed = side.speed;
    record->outcome.verdict = VERDICT_PASSED;
}
