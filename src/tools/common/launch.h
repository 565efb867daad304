/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts a command with one of the project's libraries preloaded. Failures are printed here. */
#ifndef TOOLS_COMMON_LAUNCH_H
#define TOOLS_COMMON_LAUNCH_H

#include <stdbool.h>

/* The exit statuses of env(1) and the shell, which stay clear of a command's usual own. */
enum launch_status {
    LAUNCH_USAGE = 2,
    LAUNCH_FAILED = 125,
    LAUNCH_NOT_EXECUTABLE = 126,
    LAUNCH_NOT_FOUND = 127,
};

/* Finds a library and appends it to LD_PRELOAD, in place of any entry with the same file name. */
bool launch_preload(const char *name);

/* Takes a library out of LD_PRELOAD, wherever it lies. */
bool launch_drop_preload(const char *name);

/* Replaces the process with a command, searched for in PATH. Returns only if that fails. */
enum launch_status launch_exec(char *const argv[]);

#endif
