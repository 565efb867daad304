/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints what the boards show. */
#ifndef TOOLS_RCX_STAT_VIEW_H
#define TOOLS_RCX_STAT_VIEW_H

#include "tools/rcx/stat/boards.h"

#include <stdio.h>

/* A running process writes once a second. */
#define STALE_SECONDS 2.0

void view_as_table(FILE *output, const struct interfaces *interfaces);
void view_as_json(FILE *output, const struct interfaces *interfaces);

#endif
