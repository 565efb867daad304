/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands share in reading their arguments and writing their output. */
#ifndef TOOLS_RCX_SUPPORT_CLI_H
#define TOOLS_RCX_SUPPORT_CLI_H

#include "tools/rcx/support/outcome.h"

#include <getopt.h>
#include <stdint.h>
#include <stdio.h>

struct range {
    unsigned long least;
    unsigned long most;
};

/*
 * Sets the name that messages start with, and returns the stream for results. UCX logs to
 * standard output, so that goes to standard error from here on.
 */
FILE *cli_start(const char *command_name);

/* Closes the stream for results, and fails if they could not be written. */
void cli_finish(FILE *output);

enum {
    CLI_UCX = 0x1000,
};

/* One of these ends every list of options; the second, those of the commands that load UCX. */
/* clang-format off */
#define CLI_LAST_OPTIONS                                                                           \
    {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {NULL, 0, NULL, 0}
#define CLI_COMMON_OPTIONS {"ucx", required_argument, NULL, CLI_UCX}, CLI_LAST_OPTIONS
/* clang-format on */

/* As getopt_long, but it deals with the common options and refuses bad arguments. */
int cli_next_option(int argc, char **argv, const struct option *options, const char *usage);

/* The same, but it leaves `optind` at the first argument that is no option. */
int cli_next_before_operands(int argc, char **argv, const struct option *options,
                             const char *usage);

PRINTF_LIKE(1) __attribute__((noreturn)) void cli_refuse(const char *format, ...);

/* Reads a whole number, with K or M for a power of 1024, and refuses one out of range. */
unsigned long cli_number(const char *what, const char *text, struct range range);

/*
 * Reads a comma-separated list, and returns a bit for each name in it. `name_at` gives the names
 * that there are, at most 64, and then NULL.
 */
uint64_t cli_choices(const char *option, const char *list, const char *(*name_at)(size_t index));

#endif
