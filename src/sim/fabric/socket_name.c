/* SPDX-License-Identifier: BSD-3-Clause */
/* The abstract Unix sockets by which the processes of a user and a fabric find each other. */
#include "sim/fabric/socket_name.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

struct socket_name socket_name(const char *fabric, const char *leaf)
{
    struct socket_name name = {.address.sun_family = AF_UNIX};

    name.size = offsetof(struct sockaddr_un, sun_path) + 1 +
                snprintf(name.address.sun_path + 1, sizeof(name.address.sun_path) - 1,
                         "mlx5sim/%u/%s/%s", geteuid(), fabric, leaf);
    return name;
}

int socket_open(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
}

bool socket_bind(int fd, const struct socket_name *name)
{
    return bind(fd, (const struct sockaddr *)&name->address, name->size) == 0;
}

static bool is_same_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

bool socket_connect(int fd, const struct socket_name *name)
{
    if (connect(fd, (const struct sockaddr *)&name->address, name->size) != 0)
        return false;
    if (is_same_user(fd))
        return true;
    errno = EACCES;
    return false;
}

int socket_accept(int listener)
{
    int fd;

    while ((fd = accept4(listener, NULL, NULL, SOCKET_FLAGS)) >= 0 && !is_same_user(fd))
        close(fd);
    return fd;
}

void socket_complain(void)
{
    fprintf(stderr, "mlx5sim: cannot reach another process: %m%s\n",
            errno == EMFILE ? "; raise RLIMIT_NOFILE (ulimit -n)" : "");
}
