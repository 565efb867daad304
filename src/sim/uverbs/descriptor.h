/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells, without a lock, which of a program's descriptors the simulator gave out. */
#ifndef SIM_UVERBS_DESCRIPTOR_H
#define SIM_UVERBS_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/types.h>

/* 0 if the descriptor is not open. */
ino_t descriptor_inode(int fd);

void descriptor_watch(int fd);

/* Whether the number is or was one of them. */
bool descriptor_is_watched(int fd);

/* Ends the watch. False if there was none, or the number has since gone to another file. */
bool descriptor_unwatch(int fd);

#endif
