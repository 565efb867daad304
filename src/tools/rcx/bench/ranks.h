/* SPDX-License-Identifier: BSD-3-Clause */
/* Two ranks of Open MPI that take turns. Its libraries are loaded at run time. */
#ifndef TOOLS_RCX_BENCH_RANKS_H
#define TOOLS_RCX_BENCH_RANKS_H

#include "tools/rcx/bench/meter.h"

struct ranks {
    struct traffic traffic;
    struct job *job;
    void *library;
    int rank;
};

/* Both fail if Open MPI lacks what they name. */
void ranks_load(struct ranks *ranks, struct job *job, const char *library);
void *ranks_symbol(const struct ranks *ranks, const char *name);

/* For rank 0: lets rank 1 have one turn, with the adapter running. */
void ranks_give_turn(const struct ranks *ranks, const struct meter *meter);

/* Rank 0 measures its traffic; rank 1 calls `answer` in each of its turns. */
void ranks_run(struct ranks *ranks, void (*answer)(struct ranks *ranks));

#endif
