/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's two command interfaces: write commands, and ioctl methods. */
#ifndef SIM_UVERBS_DISPATCH_H
#define SIM_UVERBS_DISPATCH_H

#include <rdma/rdma_user_ioctl_cmds.h>
#include <stddef.h>

/* Each returns 0 or an errno, or -1 if the descriptor is not a device. */
int command_write(int fd, const void *buffer, size_t size);
int command_ioctl(int fd, struct ib_uverbs_ioctl_hdr *header);

#endif
