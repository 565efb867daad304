/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator in the life of a process: its first use, forks and exit. */
#ifndef SIM_OS_LIFETIME_H
#define SIM_OS_LIFETIME_H

/* Reads the options, once. A wrong one ends the process. */
void simulator_init(void);

#endif
