/* SPDX-License-Identifier: BSD-3-Clause */
/* /dev/infiniband/rdma_cm: the system calls on the connection manager's device. */
#ifndef SIM_CM_DEVICE_H
#define SIM_CM_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

/* Returns a descriptor, or -1 with errno set. */
int cm_open(int flags);
bool cm_is_open(int fd);
/* Returns 0 or an errno; -1 if the descriptor is not this device's. */
int cm_write(int fd, const void *buffer, size_t size);
/* The program is about to close a descriptor. False if it is not this device's. */
bool cm_closing(int fd);

/* In the child of a fork, which gets none of the parent's identifiers. */
void cm_inherit(void);

#endif
