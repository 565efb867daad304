/* SPDX-License-Identifier: BSD-3-Clause */
/* Says where the counted instructions lie. */
#ifndef TOOLS_RCX_BENCH_PROFILE_H
#define TOOLS_RCX_BENCH_PROFILE_H

#include "tools/rcx/bench/job.h"
#include "tools/rcx/bench/stepper.h"

/* The instructions in libraries whose file names start with a prefix, and in this program. */
uint64_t profile_count_in(const struct tally *tally, const char *prefix);
uint64_t profile_count_in_program(const struct tally *tally);

/* Adds a line for each address to the job's profile. */
void profile_append(const struct job *job, const char *phase, const struct tally *tally);

#endif
