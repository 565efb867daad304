/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory shared with a child. */
#include "tools/rcx/support/mailbox.h"

#include "tools/rcx/support/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *map_mailbox(int fd, size_t size)
{
    void *contents = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (contents == MAP_FAILED) {
        fail("cannot map shared memory: %s", strerror(errno));
    }
    return contents;
}

struct mailbox mailbox_create(size_t size)
{
    const int fd = memfd_create("rcx-job", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0) {
        fail("cannot create shared memory: %s", strerror(errno));
    }
    return (struct mailbox){.contents = map_mailbox(fd, size), .size = size, .fd = fd};
}

void mailbox_destroy(struct mailbox *mailbox)
{
    munmap(mailbox->contents, mailbox->size);
    close(mailbox->fd);
}

struct mailbox_path mailbox_path(const struct mailbox *mailbox)
{
    struct mailbox_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/fd/%d", getpid(), mailbox->fd);
    return path;
}

void *mailbox_open(const char *path, size_t size)
{
    struct stat status;
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0 || (size_t)status.st_size != size) {
        fail("%s holds no job", path);
    }
    void *contents = map_mailbox(fd, size);
    close(fd);
    return contents;
}
