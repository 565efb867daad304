/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs scenarios with both sides on this host, or with one on another. */
#ifndef TOOLS_RCX_VERIFY_SESSION_H
#define TOOLS_RCX_VERIFY_SESSION_H

#include "tools/rcx/verify/run.h"

enum role {
    ROLE_ALONE,
    ROLE_CONNECTING, /* rank 0; its choice holds for both hosts */
    ROLE_LISTENING,
};

/* What each host tells the other at the start. */
struct host_facts {
    char program[32];
    struct choice choice;
    struct device_name device;
    char examination[32768]; /* what `rcx doctor` says */
};

struct session {
    enum role role;
    struct tcp_address address;
    int listener;
    struct channel control;
    struct host_facts ours;
    struct host_facts theirs;
};

/* Meets the other host, if there is one. */
void session_open(struct session *session);

/* Gives both ranks' records. */
void session_run(struct session *session, unsigned scenario, struct record records[2]);

#endif
