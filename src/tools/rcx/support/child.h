/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a job in a fresh copy of this program, with rcx loaded or without. */
#ifndef TOOLS_RCX_SUPPORT_CHILD_H
#define TOOLS_RCX_SUPPORT_CHILD_H

#include "tools/rcx/support/mailbox.h"
#include "tools/rcx/support/outcome.h"
#include "tools/rcx/support/transport.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct child_spec {
    enum transport transport;
    const struct mailbox *mailbox;
    const char *const *launcher;    /* words to put before the program, up to a NULL; optional */
    const char *const *environment; /* NAME=VALUE, up to a NULL; optional */
    int output_fd;                  /* takes all that the child prints; 0 for standard error */
    bool keeps_environment;         /* so that it gets rcx only if a job here would */
};

/* In a child, loads UCX and gives the contents of its mailbox. NULL in any other process. */
void *child_mailbox(int argc, char **argv, size_t size);

pid_t child_start(const struct child_spec *spec);

/* Ends the child if it outlasts the limit. A child that left no verdict, or crashed, has failed. */
void child_wait(pid_t child, unsigned limit_seconds, struct outcome *outcome);

/* Makes a descriptor for output_fd; then closes it and gives as much of its start as fits. */
int child_output_create(void);
void child_output_take(int fd, char *text, size_t size);

/* Runs a program by its path, or another of rcx's commands, and keeps its standard output. */
bool child_capture(const char *const argv[], char *text, size_t size);
bool child_run_command(const char *const argv[], char *text, size_t size);

#endif
