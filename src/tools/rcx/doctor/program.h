/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines which MPI and which UCX a job's program would load. */
#ifndef TOOLS_RCX_DOCTOR_PROGRAM_H
#define TOOLS_RCX_DOCTOR_PROGRAM_H

#include "tools/rcx/doctor/command.h"

/* Has the rest of the examination use that UCX, unless one has been named. */
void examine_program(char *const *words, struct command *command);

#endif
