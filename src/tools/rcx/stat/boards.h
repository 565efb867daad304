/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the boards of running processes, and reads them. */
#ifndef TOOLS_RCX_STAT_BOARDS_H
#define TOOLS_RCX_STAT_BOARDS_H

#include "uct/api/board.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct interface {
    pid_t pid;
    char command[32];
    rcx_board_slot_t slot; /* its first line is of the interface, the rest of stuck endpoints */
};

/* Those of one process stand together. */
struct interfaces {
    struct interface *items; /* for the caller to free */
    size_t count;
};

/* Of one process, or with 0 of all this user's. Fails if that one is gone or out of reach. */
struct interfaces boards_read(pid_t pid);

struct field {
    char key[32];
    char value[96];
};

/* Moves along a line, to its end. Each byte that a terminal might act on becomes a '?'. */
bool line_next_field(const char **line, struct field *field);
struct field line_field(const char *line, const char *key);
uint64_t line_number(const char *line, const char *key);

/* The next line of that kind after this one, or NULL. */
const char *line_after(const char *line, const char *kind);

/* Since the process last wrote it. */
double interface_age(const struct interface *interface);

#endif
