/* SPDX-License-Identifier: BSD-3-Clause */
/* The abstract Unix sockets by which the processes of a user and a fabric find each other. */
#ifndef SIM_FABRIC_SOCKET_NAME_H
#define SIM_FABRIC_SOCKET_NAME_H

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* With the longest user and fabric, a socket's address has room for this much. */
#define MAX_SOCKET_LEAF 22

struct socket_name {
    struct sockaddr_un address;
    socklen_t size;
};

struct socket_name socket_name(const char *fabric, const char *leaf);

int socket_open(void);
bool socket_bind(int fd, const struct socket_name *name);
/* Fails with EACCES if another user listens there. */
bool socket_connect(int fd, const struct socket_name *name);
/* Returns -1 if none is left. Those of other users are dropped. */
int socket_accept(int listener);

/* Says why this process has no socket for a peer, from errno. */
void socket_complain(void);

#endif
