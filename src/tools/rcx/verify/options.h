/* SPDX-License-Identifier: BSD-3-Clause */
/* The arguments of rcx verify. */
#ifndef TOOLS_RCX_VERIFY_OPTIONS_H
#define TOOLS_RCX_VERIFY_OPTIONS_H

#include "tools/rcx/verify/session.h"

#include <stdio.h>

struct options {
    enum role role;
    struct tcp_address address;
    struct choice choice;
    const char *device;
    const char *report_path;
    bool runs_bench;
};

/* Ends the process after wrong arguments, and after those that only print to `output`. */
struct options options_parse(int argc, char **argv, FILE *output);

#endif
