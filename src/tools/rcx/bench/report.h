/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the results of a plan. */
#ifndef TOOLS_RCX_BENCH_REPORT_H
#define TOOLS_RCX_BENCH_REPORT_H

#include "tools/rcx/bench/plan.h"

#include <stdio.h>

void report_tables(FILE *output, const struct plan *plan);
void report_json(FILE *output, const struct plan *plan);

#endif
