/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that librdmacm writes to its device. */
#ifndef SIM_CM_COMMANDS_H
#define SIM_CM_COMMANDS_H

#include "sim/cm/file.h"

/* In place of an errno: the command asks for an event, and there is none yet. */
#define CM_MUST_WAIT (-2)

/* Returns 0, an errno or CM_MUST_WAIT. The engine's lock is held. */
int cm_run_command(struct cm_file *file, const void *buffer, size_t size);

#endif
