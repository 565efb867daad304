/* SPDX-License-Identifier: BSD-3-Clause */
/* The stream sockets over which two sides agree on what to do. */
#include "tools/rcx/verify/channel.h"

#include "tools/rcx/support/cli.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

enum {
    DEFAULT_PORT = 18530,
    CONNECT_SECONDS = 20,
    SILENCE_SECONDS = 300,
};

struct address_text {
    char text[INET6_ADDRSTRLEN + 32];
};

static struct address_text describe(const struct tcp_address *address)
{
    char host[INET6_ADDRSTRLEN + 16] = "?";
    char port[8] = "?";
    getnameinfo((const struct sockaddr *)&address->storage, address->length, host, sizeof(host),
                port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    struct address_text description;
    snprintf(description.text, sizeof(description.text),
             address->storage.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return description;
}

struct tcp_address tcp_address_parse(const char *text)
{
    const bool bracketed = *text == '[';
    const char *start = text + bracketed;
    const size_t length = strcspn(start, bracketed ? "]" : ":");
    const char *rest = start + length + (bracketed && start[length] == ']');
    char host[NI_MAXHOST];
    if (length == 0 || length >= sizeof(host) || (bracketed && start[length] != ']') ||
        (*rest != '\0' && *rest != ':')) {
        cli_refuse("'%s' is not HOST, HOST:PORT or [IPV6]:PORT", text);
    }
    snprintf(host, sizeof(host), "%.*s", (int)length, start);
    char port[24];
    snprintf(port, sizeof(port), "%lu",
             *rest == ':' ? cli_number("the port", rest + 1, (struct range){0, 65535})
                          : DEFAULT_PORT);

    struct addrinfo *found;
    const int error =
        getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0) {
        fail("cannot resolve %s: %s", host, gai_strerror(error));
    }
    struct tcp_address address = {.length = found->ai_addrlen};
    memcpy(&address.storage, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return address;
}

static bool wait_for(int fd, short events, int milliseconds)
{
    struct pollfd watched = {.fd = fd, .events = events};
    int ready;
    do {
        ready = poll(&watched, 1, milliseconds);
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
}

static struct channel without_delay(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return (struct channel){fd};
}

static bool is_loopback(const struct tcp_address *address)
{
    const struct sockaddr_in *v4 = (const void *)&address->storage;
    const struct sockaddr_in6 *v6 = (const void *)&address->storage;
    return address->storage.ss_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr)
               : ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int channel_listen(const struct tcp_address *address)
{
    struct tcp_address bound = *address;
    const int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (const struct sockaddr *)&address->storage, address->length) != 0 ||
        listen(fd, 1) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound.storage, &bound.length) != 0) {
        const int cause = errno;
        fail("cannot listen on %s: %s", describe(address).text, strerror(cause));
    }
    fprintf(stderr, "Listening on %s for 'rcx verify --connect'.\n", describe(&bound).text);
    /* Many systems resolve their own name to such an address. */
    if (is_loopback(&bound)) {
        fputs("No other host can reach that loopback address; give a network interface's.\n",
              stderr);
    }
    return fd;
}

struct channel channel_accept(int listener, int limit_seconds)
{
    if (!wait_for(listener, POLLIN, limit_seconds * 1000)) {
        fail("the other side did not connect within %d s", limit_seconds);
    }
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0) {
        fail("cannot accept a connection: %s", strerror(errno));
    }
    return without_delay(fd);
}

struct channel channel_connect(const struct tcp_address *address)
{
    const struct timeval limit = {.tv_sec = CONNECT_SECONDS};
    const int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) != 0 ||
        connect(fd, (const struct sockaddr *)&address->storage, address->length) != 0) {
        const int cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
        fail("cannot connect to %s: %s; is 'rcx verify --listen' running there?",
             describe(address).text, strerror(cause));
    }
    return without_delay(fd);
}

void channel_send(struct channel channel, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(channel.fd, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            fail(PEER_GONE);
        }
        done += sent > 0 ? (size_t)sent : 0;
    }
}

void channel_receive(struct channel channel, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (!wait_for(channel.fd, POLLIN, SILENCE_SECONDS * 1000)) {
            fail("the other side has been silent for %d s", SILENCE_SECONDS);
        }
        const ssize_t received = recv(channel.fd, (char *)data + done, size - done, 0);
        if (received <= 0) {
            fail(PEER_GONE);
        }
        done += (size_t)received;
    }
}

bool channel_is_readable(struct channel channel)
{
    return wait_for(channel.fd, POLLIN, 0);
}

bool channel_is_closed(struct channel channel)
{
    return wait_for(channel.fd, POLLRDHUP, 0);
}
