/* SPDX-License-Identifier: BSD-3-Clause */
/* One side's run of a scenario: what its process is told, and what it leaves behind. */
#ifndef TOOLS_RCX_VERIFY_RUN_H
#define TOOLS_RCX_VERIFY_RUN_H

#include "tools/rcx/support/child.h"
#include "tools/rcx/verify/side.h"

/* Hosts send this to each other, so it holds no pointer. */
struct record {
    struct outcome outcome;
    char stage[32];        /* the check that it came to */
    char passed[600];      /* names of checks */
    char not_offered[100]; /* likewise */
    struct speed speed;
    uint32_t seconds; /* rounded up */
    char log[8192];
};

/* What the user asked for. */
struct choice {
    uint64_t scenarios; /* a bit for each */
    uint64_t checks;    /* likewise */
    uint32_t stream_length;
    uint32_t patience_seconds; /* for failed scenarios, all together */
};

struct run {
    unsigned scenario;
    unsigned rank;
    struct choice choice;
    struct device_name device;
    struct channel channel;
    struct record record;
};

struct running {
    struct mailbox mailbox;
    pid_t child;
    int output_fd;
    int64_t start_ns;
};

/* Starts a child for the run, and gives the channel over to it. */
struct running run_start(const struct run *run);
void run_finish(struct running *running, struct record *record);

/* In that child. */
void run_checks(struct run *run);

#endif
