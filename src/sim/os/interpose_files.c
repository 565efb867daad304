/* SPDX-License-Identifier: BSD-3-Clause */
/* Catches the calls that look for the adapters' files. */
#include "sim/cm/device.h"
#include "sim/os/interpose.h"
#include "sim/os/process_status.h"
#include "sim/os/sysfs.h"
#include "sim/uverbs/context.h"
#include "sim/uverbs/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* An open directory is a memory file that holds this and then its path. */
#define DIRECTORY_MARK "mlx5sim directory "
#define MAX_STREAMS    32

/* What opendir returns in place of a DIR. Its address tells it from a real one. */
struct stream {
    bool is_taken;
    int fd;
    unsigned position;
    char path[MAX_NODE_PATH];
    struct dirent entry;
};

static struct stream streams[MAX_STREAMS];

static int fail(int error)
{
    errno = error;
    return -1;
}

static int open_node(const char *path, int flags)
{
    struct sysfs_node node;
    int fd;

    if (!sysfs_find(path, true, &node))
        return -1;
    if ((flags & O_DIRECTORY) && node.type != S_IFDIR)
        return fail(ENOTDIR);
    if (node.type == S_IFCHR)
        return node.device == CM_DEVICE ? cm_open(flags) : context_open(node.device, flags);
    if ((flags & O_ACCMODE) != O_RDONLY)
        return fail(EACCES);

    fd = memfd_create("mlx5sim-sysfs", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    if (fd >= 0) {
        dprintf(fd, "%s%s", node.type == S_IFDIR ? DIRECTORY_MARK : "",
                node.type == S_IFDIR ? node.path : node.text);
        lseek(fd, 0, SEEK_SET);
    }
    return fd;
}

/* After a call relative to `directory` has failed: the whole path, if that is one of ours. */
static bool join_path(int directory, const char *name, char path[PATH_MAX])
{
    const size_t mark = strlen(DIRECTORY_MARK);
    char content[2 * MAX_NODE_PATH] = "";
    bool is_ours;

    if (directory < 0 || errno != ENOTDIR)
        return false;
    is_ours = fcntl(directory, F_GET_SEALS) >= 0 &&
              pread(directory, content, sizeof(content) - 1, 0) > 0 &&
              strncmp(content, DIRECTORY_MARK, mark) == 0;
    errno = ENOTDIR;
    return is_ours && snprintf(path, PATH_MAX, "%s/%s", content + mark, name) < PATH_MAX;
}

static int open_from(int directory, const char *path, int flags, va_list arguments)
{
    bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    char whole[PATH_MAX];
    int fd;

    if (sysfs_covers(path))
        return open_node(path, flags);
    if (process_status_covers(path))
        return process_status_open(flags);
    fd = NEXT(openat)(directory, path, flags, has_mode ? va_arg(arguments, mode_t) : 0);
    return fd < 0 && join_path(directory, path, whole) ? open_node(whole, flags) : fd;
}

static int catch_openat(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    int fd;

    va_start(arguments, flags);
    fd = open_from(directory, path, flags, arguments);
    va_end(arguments);
    return fd;
}
INTERPOSE(openat, catch_openat);
INTERPOSE(openat64, catch_openat);
INTERPOSE(__openat_2, catch_openat);

static int catch_open(const char *path, int flags, ...)
{
    va_list arguments;
    int fd;

    va_start(arguments, flags);
    fd = open_from(AT_FDCWD, path, flags, arguments);
    va_end(arguments);
    return fd;
}
INTERPOSE(open, catch_open);
INTERPOSE(open64, catch_open);
INTERPOSE(__open_2, catch_open);
INTERPOSE(__open64_2, catch_open);

static FILE *catch_fopen(const char *path, const char *mode)
{
    int fd;

    if (sysfs_covers(path))
        fd = open_node(path, O_CLOEXEC | (*mode == 'r' ? O_RDONLY : O_WRONLY));
    else if (process_status_covers(path))
        fd = process_status_open(O_CLOEXEC);
    else
        return NEXT(fopen)(path, mode);
    return fd < 0 ? NULL : fdopen(fd, mode);
}
INTERPOSE(fopen, catch_fopen);
INTERPOSE(fopen64, catch_fopen);

static int stat_node(const char *path, struct stat *status, int flags)
{
    struct sysfs_node node;

    if (!sysfs_find(path, !(flags & AT_SYMLINK_NOFOLLOW), &node))
        return -1;
    sysfs_stat(&node, status);
    return 0;
}

/* By system calls, since glibc before 2.33 exports no fstat or fstatat. */
static int catch_fstatat(int directory, const char *path, struct stat *status, int flags)
{
    char whole[PATH_MAX];

    if (sysfs_covers(path))
        return stat_node(path, status, flags);
    if ((int)syscall(SYS_newfstatat, directory, path, status, flags) == 0)
        return 0;
    return join_path(directory, path, whole) ? stat_node(whole, status, flags) : -1;
}
INTERPOSE(fstatat, catch_fstatat);
INTERPOSE(fstatat64, catch_fstatat);

static int catch_stat(const char *path, struct stat *status)
{
    return catch_fstatat(AT_FDCWD, path, status, 0);
}
INTERPOSE(stat, catch_stat);
INTERPOSE(stat64, catch_stat);

static int catch_lstat(const char *path, struct stat *status)
{
    return catch_fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
INTERPOSE(lstat, catch_lstat);
INTERPOSE(lstat64, catch_lstat);

static int catch_fstat(int fd, struct stat *status)
{
    struct sysfs_node node = {.type = S_IFCHR};
    int saved_errno = errno;
    int device = -1;

    if ((int)syscall(SYS_fstat, fd, status) != 0)
        return -1;
    if (S_ISREG(status->st_mode) && !status->st_nlink &&
        fcntl(fd, F_GET_SEALS) == (F_SEAL_GROW | F_SEAL_SHRINK))
        device = context_device_of(fd);
    else if (S_ISSOCK(status->st_mode) && descriptor_is_watched(fd) && cm_is_open(fd))
        device = CM_DEVICE;
    if (device >= 0) {
        node.device = device;
        sysfs_stat(&node, status);
    }
    errno = saved_errno;
    return 0;
}
INTERPOSE(fstat, catch_fstat);
INTERPOSE(fstat64, catch_fstat);

/* Programs built against a C library older than 2.33 call these. */
static int catch_xstat(__attribute__((unused)) int version, const char *path, struct stat *status)
{
    return catch_stat(path, status);
}
INTERPOSE(__xstat, catch_xstat);
INTERPOSE(__xstat64, catch_xstat);

static int catch_fxstat(__attribute__((unused)) int version, int fd, struct stat *status)
{
    return catch_fstat(fd, status);
}
INTERPOSE(__fxstat, catch_fxstat);
INTERPOSE(__fxstat64, catch_fxstat);

static int catch_statx(int directory, const char *path, int flags, unsigned mask,
                       struct statx *extended)
{
    struct stat status;

    if (!sysfs_covers(path))
        return NEXT(statx)(directory, path, flags, mask, extended);
    if (stat_node(path, &status, flags) != 0)
        return -1;
    *extended = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_mode = status.st_mode,
        .stx_nlink = status.st_nlink,
        .stx_ino = status.st_ino,
        .stx_size = status.st_size,
        .stx_rdev_major = major(status.st_rdev),
        .stx_rdev_minor = minor(status.st_rdev),
    };
    return 0;
}
INTERPOSE(statx, catch_statx);

static int catch_access(const char *path, int mode)
{
    struct stat status;

    if (!sysfs_covers(path))
        return NEXT(access)(path, mode);
    if (stat_node(path, &status, 0) != 0)
        return -1;
    return mode & ~status.st_mode & S_IRWXO ? fail(EACCES) : 0;
}
INTERPOSE(access, catch_access);

static ssize_t catch_readlink(const char *path, char *target, size_t size)
{
    struct sysfs_node node;

    if (!sysfs_covers(path))
        return NEXT(readlink)(path, target, size);
    if (!sysfs_find(path, false, &node))
        return -1;
    if (node.type != S_IFLNK)
        return fail(EINVAL);
    size = MIN(size, strlen(node.text));
    memcpy(target, node.text, size);
    return (ssize_t)size;
}
INTERPOSE(readlink, catch_readlink);

static char *catch_realpath(const char *path, char *resolved)
{
    struct sysfs_node node;

    if (!sysfs_covers(path))
        return NEXT(realpath)(path, resolved);
    if (!sysfs_find(path, true, &node))
        return NULL;
    return resolved ? memcpy(resolved, node.path, strlen(node.path) + 1) : strdup(node.path);
}
INTERPOSE(realpath, catch_realpath);
INTERPOSE(__realpath_chk, catch_realpath);

static struct stream *stream_of(DIR *directory)
{
    return (uintptr_t)directory - (uintptr_t)streams < sizeof(streams) ? (struct stream *)directory
                                                                       : NULL;
}

static DIR *catch_opendir(const char *path)
{
    struct sysfs_node node;
    int fd;

    if (!sysfs_covers(path))
        return NEXT(opendir)(path);
    fd = sysfs_find(path, true, &node) ? open_node(path, O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    for (struct stream *stream = streams; stream < streams + MAX_STREAMS; stream++) {
        if (!__atomic_test_and_set(&stream->is_taken, __ATOMIC_ACQUIRE)) {
            stream->fd = fd;
            stream->position = 0;
            memcpy(stream->path, node.path, sizeof(stream->path));
            return (DIR *)stream;
        }
    }
    close(fd);
    errno = EMFILE;
    return NULL;
}
INTERPOSE(opendir, catch_opendir);

static struct dirent *catch_readdir(DIR *directory)
{
    struct stream *stream = stream_of(directory);

    if (!stream)
        return NEXT(readdir)(directory);
    return sysfs_entry(stream->path, stream->position++, &stream->entry) ? &stream->entry : NULL;
}
INTERPOSE(readdir, catch_readdir);
INTERPOSE(readdir64, catch_readdir);

static void catch_rewinddir(DIR *directory)
{
    if (stream_of(directory))
        stream_of(directory)->position = 0;
    else
        NEXT(rewinddir)(directory);
}
INTERPOSE(rewinddir, catch_rewinddir);

static int catch_dirfd(DIR *directory)
{
    return stream_of(directory) ? stream_of(directory)->fd : NEXT(dirfd)(directory);
}
INTERPOSE(dirfd, catch_dirfd);

static int catch_closedir(DIR *directory)
{
    struct stream *stream = stream_of(directory);

    if (!stream)
        return NEXT(closedir)(directory);
    close(stream->fd);
    __atomic_clear(&stream->is_taken, __ATOMIC_RELEASE);
    return 0;
}
INTERPOSE(closedir, catch_closedir);
