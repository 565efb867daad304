/* SPDX-License-Identifier: BSD-3-Clause */
/* What a job's command line says of it. Nothing of the job is run. */
#ifndef TOOLS_RCX_DOCTOR_COMMAND_H
#define TOOLS_RCX_DOCTOR_COMMAND_H

#include "uct/abi/library.h"

/* The libraries that matter, of all that a file needs. Each is empty if it needs none. */
struct needs {
    rcx_path_name_t mpi, ucx;
    char missing[64]; /* one that the dynamic loader does not find */
};

struct command {
    bool is_given;
    const char *program;                  /* the word that needs MPI or UCX, or NULL */
    struct needs needs;                   /* of that */
    rcx_path_name_t launcher;             /* mpirun, or the like */
    unsigned long ranks;                  /* 0 if it does not say */
    bool has_rcx_run, rcx_run_is_outside; /* of the launcher, and so on this node alone */
};

/* Takes the settings that the words make, by `env`, -x or --mca, into this process's environment.
 */
void command_read(char *const *words, struct command *command);

/* Empty if a shell would find no such program. */
rcx_path_name_t command_find_program(const char *name);

struct needs needs_of(const char *path);

#endif
