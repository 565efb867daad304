/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory shared with a child, which holds its job and takes its result. It is in no folder. */
#ifndef TOOLS_RCX_SUPPORT_MAILBOX_H
#define TOOLS_RCX_SUPPORT_MAILBOX_H

#include <stddef.h>

struct mailbox {
    void *contents;
    size_t size;
    int fd;
};

struct mailbox_path {
    char text[64];
};

struct mailbox mailbox_create(size_t size);
void mailbox_destroy(struct mailbox *mailbox);

/* The child gets it by a path, since a launcher such as mpirun passes on no descriptor. */
struct mailbox_path mailbox_path(const struct mailbox *mailbox);
void *mailbox_open(const char *path, size_t size);

#endif
