/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapters' files under /sys and /dev, which exist only as answers to calls. */
#ifndef SIM_OS_SYSFS_H
#define SIM_OS_SYSFS_H

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

#define MAX_NODE_PATH 160
#define CM_DEVICE     255 /* stands for the connection manager, in place of an adapter's number */

struct sysfs_node {
    mode_t type;
    unsigned device;
    char path[MAX_NODE_PATH]; /* with no link in it */
    char text[MAX_NODE_PATH]; /* a file's content, or a link's target */
};

/* Whether the simulator answers for a path, be it only to say that there is no such file. */
bool sysfs_covers(const char *path);

/* False, with errno set, if there is no such file. */
bool sysfs_find(const char *path, bool follows_link, struct sysfs_node *node);

void sysfs_stat(const struct sysfs_node *node, struct stat *status);

/* Fills in the entry of a directory that has this position. False past the last. */
bool sysfs_entry(const char *directory, unsigned position, struct dirent *entry);

#endif
