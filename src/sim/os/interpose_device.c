/* SPDX-License-Identifier: BSD-3-Clause */
/* Catches the calls on an open device, and hides any real adapter. */
#include "sim/cm/device.h"
#include "sim/os/interpose.h"
#include "sim/uverbs/context.h"
#include "sim/uverbs/descriptor.h"
#include "sim/uverbs/dispatch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int catch_ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    void *argument;
    int error;

    va_start(arguments, request);
    argument = va_arg(arguments, void *);
    va_end(arguments);

    error = (uint32_t)request == RDMA_VERBS_IOCTL ? command_ioctl(fd, argument) : -1;
    if (error < 0)
        return NEXT(ioctl)(fd, request, argument);
    if (error)
        errno = error;
    return error ? -1 : 0;
}
INTERPOSE(ioctl, catch_ioctl);

static ssize_t catch_write(int fd, const void *buffer, size_t size)
{
    int saved_errno = errno;
    ssize_t written = NEXT(write)(fd, buffer, size);
    int failure;
    int error;

    /* An adapter's file is sealed and the connection manager's is shut, so a command fails. */
    if (written >= 0 || (errno != EPERM && errno != EPIPE))
        return written;
    failure = errno;
    if (failure == EPIPE)
        error = descriptor_is_watched(fd) ? cm_write(fd, buffer, size) : -1;
    else
        error = fcntl(fd, F_GET_SEALS) > 0 ? command_write(fd, buffer, size) : -1;
    if (error < 0)
        error = failure;
    errno = error ? error : saved_errno;
    return error ? -1 : (ssize_t)size;
}
INTERPOSE(write, catch_write);

static int catch_close(int fd)
{
    if (descriptor_unwatch(fd)) {
        int saved_errno = errno;

        if (!cm_closing(fd))
            context_closing(fd);
        errno = saved_errno;
    }
    return NEXT(close)(fd);
}
INTERPOSE(close, catch_close);

/* libibverbs reads sysfs only where RDMA netlink is missing. */
static int catch_socket(int domain, int type, int protocol)
{
    if (domain == AF_NETLINK && protocol == NETLINK_RDMA) {
        errno = EPROTONOSUPPORT;
        return -1;
    }
    return NEXT(socket)(domain, type, protocol);
}
INTERPOSE(socket, catch_socket);
