/* SPDX-License-Identifier: BSD-3-Clause */
/* /proc/self/status, whose VmPin counts what the adapter's driver has pinned. */
#ifndef SIM_OS_PROCESS_STATUS_H
#define SIM_OS_PROCESS_STATUS_H

#include <stdbool.h>

/* Whether this is that file, and the kernel's own would lack something. */
bool process_status_covers(const char *path);

/* Returns a descriptor to read it from, or -1 with errno set. */
int process_status_open(int flags);

#endif
