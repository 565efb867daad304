/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The UCT calls that are measured. Their own few instructions, and those of their callbacks, are
 * part of every count, so they do the least that a user's code could.
 */
#ifndef TOOLS_RCX_BENCH_UCT_CALLS_H
#define TOOLS_RCX_BENCH_UCT_CALLS_H

#include "tools/rcx/bench/workload.h"

enum {
    BENCH_AM_ID = 1,
};

/* How the sender, or the receiver, learns that a message is done. */
enum effect {
    CALLS_HANDLER = 1,
    CALLS_COMPLETION = 2,
    WRITES_TARGET = 4,
    READS_TARGET = 8,
};

struct uct_call {
    post_function post;
    enum effect effects;
};

struct uct_call uct_call_for(enum operation operation);

/* Skips the job if the interface cannot carry the row's messages. */
void uct_call_check_limits(const struct row *row, const uct_iface_attr_t *attr);

#endif
