/* SPDX-License-Identifier: BSD-3-Clause */
/* The stream sockets over which two sides agree on what to do. A broken one fails the caller. */
#ifndef TOOLS_RCX_VERIFY_CHANNEL_H
#define TOOLS_RCX_VERIFY_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>

#define PEER_GONE "the other side stopped"

struct channel {
    int fd;
};

struct tcp_address {
    struct sockaddr_storage storage;
    socklen_t length;
};

/* Reads HOST, HOST:PORT or [IPV6]:PORT, and refuses anything else. */
struct tcp_address tcp_address_parse(const char *text);

/* Prints where it listens. */
int channel_listen(const struct tcp_address *address);
struct channel channel_accept(int listener, int limit_seconds);
struct channel channel_connect(const struct tcp_address *address);

void channel_send(struct channel channel, const void *data, size_t size);
void channel_receive(struct channel channel, void *data, size_t size);

/* These do not wait. */
bool channel_is_readable(struct channel channel);
bool channel_is_closed(struct channel channel);

#endif
