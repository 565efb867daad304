/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs scenarios with both sides on this host, or with one on another. */
#include "tools/rcx/verify/session.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_CONNECTION_SECONDS = 3600,
    NEXT_CONNECTION_SECONDS = 60,
};

/* Text from another host goes to a terminal and into the report. */
static void make_printable(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text != '\0'; text++) {
        if (!isprint((unsigned char)*text) && *text != '\n') {
            *text = '?';
        }
    }
}

/* One after the other, since neither may fit in a socket's buffer. */
static void swap(const struct session *session, const void *ours, void *theirs, size_t size)
{
    if (session->role == ROLE_CONNECTING) {
        channel_send(session->control, ours, size);
    }
    channel_receive(session->control, theirs, size);
    if (session->role == ROLE_LISTENING) {
        channel_send(session->control, ours, size);
    }
}

void session_open(struct session *session)
{
    if (session->role == ROLE_ALONE) {
        return;
    }
    if (session->role == ROLE_LISTENING) {
        session->listener = channel_listen(&session->address);
        session->control = channel_accept(session->listener, FIRST_CONNECTION_SECONDS);
    } else {
        session->control = channel_connect(&session->address);
    }

    struct host_facts *ours = &session->ours;
    struct host_facts *theirs = &session->theirs;
    snprintf(ours->program, sizeof(ours->program), "rcx verify %s", PACKAGE_VERSION);
    swap(session, ours->program, theirs->program, sizeof(ours->program));
    make_printable(theirs->program, sizeof(theirs->program));
    if (strcmp(ours->program, theirs->program) != 0) {
        fail("the other side is not %s; it says '%s'", ours->program, theirs->program);
    }

    swap(session, ours, theirs, sizeof(*ours));
    make_printable(theirs->device.text, sizeof(theirs->device.text));
    make_printable(theirs->examination, sizeof(theirs->examination));
    if (session->role == ROLE_LISTENING) {
        ours->choice = theirs->choice;
    } else {
        /* A listener names all the scenarios that it knows, and an earlier release knows fewer. */
        ours->choice.scenarios &= theirs->choice.scenarios;
    }
}

static void run_both_ranks(struct run run, struct record records[2])
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail("cannot create a pair of sockets: %s", strerror(errno));
    }
    struct running running[2];
    for (run.rank = 0; run.rank < 2; run.rank++) {
        run.channel.fd = ends[run.rank];
        running[run.rank] = run_start(&run);
    }
    run_finish(&running[0], &records[0]);
    run_finish(&running[1], &records[1]);
}

static void distrust(struct record *record)
{
    make_printable(record->outcome.reason, sizeof(record->outcome.reason));
    make_printable(record->stage, sizeof(record->stage));
    make_printable(record->passed, sizeof(record->passed));
    make_printable(record->not_offered, sizeof(record->not_offered));
    make_printable(record->log, sizeof(record->log));
    if (record->outcome.verdict != VERDICT_PASSED && record->outcome.verdict != VERDICT_SKIPPED) {
        record->outcome.verdict = VERDICT_FAILED;
    }
}

/* Each run has a connection of its own, whose closing tells the peer that a process has ended. */
static void run_one_rank(const struct session *session, struct run run, struct record records[2])
{
    run.rank = session->role == ROLE_LISTENING;
    run.channel = run.rank == 0 ? channel_connect(&session->address)
                                : channel_accept(session->listener, NEXT_CONNECTION_SECONDS);
    struct running running = run_start(&run);
    run_finish(&running, &records[run.rank]);
    swap(session, &records[run.rank], &records[1 - run.rank], sizeof(*records));
    distrust(&records[1 - run.rank]);
}

void session_run(struct session *session, unsigned scenario, struct record records[2])
{
    const struct run run = {
        .scenario = scenario, .choice = session->ours.choice, .device = session->ours.device};
    if (session->role == ROLE_ALONE) {
        run_both_ranks(run, records);
    } else {
        run_one_rank(session, run, records);
    }
}
