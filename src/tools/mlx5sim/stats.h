/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a command as a child, and prints the counters of all its processes. */
#ifndef TOOLS_MLX5SIM_STATS_H
#define TOOLS_MLX5SIM_STATS_H

/* Returns the command's exit status, or dies of the signal that it died of. */
int stats_run(char *const command[]);

#endif
