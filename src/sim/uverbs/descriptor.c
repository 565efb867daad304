/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells, without a lock, which of a program's descriptors the simulator gave out. */
#include "sim/uverbs/descriptor.h"

#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's default ceiling. Only the pages in use become resident. */
#define MAX_DESCRIPTORS (1 << 20)

static uint32_t inodes[MAX_DESCRIPTORS];
static pid_t owner;

ino_t descriptor_inode(int fd)
{
    struct stat status;

    return syscall(SYS_fstat, fd, &status) == 0 ? status.st_ino : 0;
}

void descriptor_watch(int fd)
{
    __atomic_store_n(&owner, getpid(), __ATOMIC_RELAXED);
    if (fd < MAX_DESCRIPTORS)
        __atomic_store_n(&inodes[fd], descriptor_inode(fd), __ATOMIC_RELAXED);
}

bool descriptor_is_watched(int fd)
{
    return fd >= 0 && fd < MAX_DESCRIPTORS && __atomic_load_n(&inodes[fd], __ATOMIC_RELAXED);
}

bool descriptor_unwatch(int fd)
{
    /* The child of a vfork shares this memory, but closes only its own copy of the descriptor. */
    return descriptor_is_watched(fd) && __atomic_load_n(&owner, __ATOMIC_RELAXED) == getpid() &&
           __atomic_exchange_n(&inodes[fd], 0, __ATOMIC_RELAXED) == (uint32_t)descriptor_inode(fd);
}
