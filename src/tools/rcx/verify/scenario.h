/* SPDX-License-Identifier: BSD-3-Clause */
/* The set-ups that are verified: who runs which transport, with what settings. */
#ifndef TOOLS_RCX_VERIFY_SCENARIO_H
#define TOOLS_RCX_VERIFY_SCENARIO_H

#include "tools/rcx/support/transport.h"

#include <stdbool.h>
#include <stdio.h>

enum {
    MAX_SCENARIO_SETTINGS = 3,
    SCENARIO_NAME_WIDTH = 21,
};

/* The kinds of check, as bits. */
enum check_kind {
    CHECKS_MESSAGES = 1,
    CHECKS_MEMORY = 2,
    CHECKS_TAGS = 4,
    CHECKS_SPEED = 8,
    CHECKS_EXTENSIONS = 16,
    CHECKS_ATOMICS = 32,
    CHECKS_GPU = 64,
    CHECKS_ORDER = 128,
};

/* What a scenario is skipped without. */
enum demand {
    DEMANDS_NOTHING,
    DEMANDS_SETTINGS, /* that the transport can honour them */
    DEMANDS_LEVEL_0,
    DEMANDS_LEVEL_1,
    DEMANDS_LEVEL_2,
    DEMANDS_ECE,
};

static inline bool demand_is_of_adapter(enum demand demand)
{
    return demand >= DEMANDS_LEVEL_0;
}

struct scenario {
    const char *name;
    enum transport transports[2];
    enum check_kind checks;
    enum demand demand;
    const char *settings[MAX_SCENARIO_SETTINGS + 1];
};

extern const struct scenario scenarios[];
extern const size_t scenario_count;

/* One line, with its transports and settings. */
void scenario_print(FILE *stream, const struct scenario *scenario);

#endif
