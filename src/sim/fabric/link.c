/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries packets between the processes of a fabric. */
/*
 * Each process listens on an abstract Unix socket named after its user, fabric and node number.
 * The kernel thereby allocates the numbers, vouches for the peer's user, wakes the receiver, and
 * clears everything away when a process dies.
 */
#include "sim/fabric/link.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/socket_name.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#define FRAME_SIZE        (2 * MAX_BURST + 4096)
#define MAX_REQUEST_BYTES (256U << 10)
#define FRAMES_PER_ROUND  4
#define MAX_SPARE_FRAMES  4
#define SOCKET_BUFFER     (1 << 20)
#define DRAIN_NS          (500 * NS_PER_MS)
#define ACCEPT_PAUSE_NS   (50 * NS_PER_MS)

/* The first entries of a watch; the inbound connections follow. */
enum {
    WATCH_WAKE,
    WATCH_LISTENER,
    WATCH_INBOUND,
};

/* Packets that cross in one system call. */
struct frame {
    STAILQ_ENTRY(frame) next;
    size_t used;
    size_t request_bytes;
    _Alignas(8) uint8_t bytes[FRAME_SIZE];
};

STAILQ_HEAD(frame_queue, frame);

struct peer {
    struct frame_queue frames;
    struct frame *last;
    uint64_t backlog;
    uint64_t request_bytes; /* a part of the backlog */
    uint64_t last_heard;
    uint64_t last_moved;
    int fd;
};

static struct {
    char name[MAX_FABRIC_NAME + 1];
    unsigned node;
    int listener;
    int wake;
    struct peer peers[MAX_NODES + 1];
    uint8_t waiting[MAX_NODES + 1]; /* the other nodes that have frames queued */
    unsigned num_waiting;
    int inbound[2 * MAX_NODES - WATCH_INBOUND];
    unsigned num_inbound;
    struct frame *spare[MAX_SPARE_FRAMES];
    unsigned num_spare;
    uint64_t deaf_until; /* after accept has failed */
    bool has_complained;
} fabric;

static struct frame *frame_get(void)
{
    struct frame *frame =
        fabric.num_spare ? fabric.spare[--fabric.num_spare] : malloc(sizeof(*frame));

    if (!frame) {
        fputs("mlx5sim: out of memory for packets\n", stderr);
        abort();
    }
    frame->used = frame->request_bytes = 0;
    return frame;
}

static void frame_put(struct frame *frame)
{
    if (fabric.num_spare < MAX_SPARE_FRAMES)
        fabric.spare[fabric.num_spare++] = frame;
    else
        free(frame);
}

static struct frame *dequeue(struct peer *peer)
{
    struct frame *frame = STAILQ_FIRST(&peer->frames);

    STAILQ_REMOVE_HEAD(&peer->frames, next);
    peer->backlog -= frame->used;
    peer->request_bytes -= frame->request_bytes;
    peer->last_moved = clock_ns();
    if (frame == peer->last)
        peer->last = NULL;
    return frame;
}

static size_t packet_size(uint32_t length)
{
    return sizeof(struct packet) + roundup((size_t)length, 8);
}

static struct socket_name name_of(unsigned node)
{
    char leaf[MAX_SOCKET_LEAF + 1];

    snprintf(leaf, sizeof(leaf), "%u", node);
    return socket_name(fabric.name, leaf);
}

static int claim_node(void)
{
    /* Starting from the pid keeps a new process off the QP numbers of one that just died. */
    for (unsigned tried = 0; tried < MAX_NODES - 1; tried++) {
        unsigned node = 1 + (getpid() + tried) % (MAX_NODES - 1);
        const struct socket_name name = name_of(node);

        if (socket_bind(fabric.listener, &name)) {
            fabric.node = node;
            return listen(fabric.listener, 2 * MAX_NODES) == 0 ? 0 : errno;
        }
        if (errno != EADDRINUSE)
            return errno;
    }
    fprintf(stderr, "mlx5sim: fabric %s is full: it holds %d processes\n", fabric.name,
            MAX_NODES - 1);
    return ENOSPC;
}

int link_join(void)
{
    int error;

    snprintf(fabric.name, sizeof(fabric.name), "%s", options_fabric());
    for (unsigned node = 0; node < COUNT_OF(fabric.peers); node++) {
        fabric.peers[node] = (struct peer){.fd = -1};
        STAILQ_INIT(&fabric.peers[node].frames);
    }
    fabric.wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    fabric.listener = socket_open();
    error = fabric.wake < 0 || fabric.listener < 0 ? errno : claim_node();
    if (error)
        link_leave();
    return error;
}

static void disconnect(struct peer *peer)
{
    if (peer->fd >= 0)
        close(peer->fd);
    peer->fd = -1;
}

void link_leave(void)
{
    for (unsigned node = 0; node < COUNT_OF(fabric.peers); node++) {
        disconnect(&fabric.peers[node]);
        while (fabric.peers[node].last)
            free(dequeue(&fabric.peers[node]));
    }
    while (fabric.num_inbound)
        close(fabric.inbound[--fabric.num_inbound]);
    while (fabric.num_spare)
        free(fabric.spare[--fabric.num_spare]);
    close(fabric.listener);
    close(fabric.wake);
    fabric.num_waiting = 0;
    fabric.has_complained = false;
}

unsigned link_node(void)
{
    return fabric.node;
}

const char *link_fabric(void)
{
    return fabric.name;
}

struct packet *link_reserve(unsigned node, uint32_t length)
{
    struct peer *peer = &fabric.peers[node];

    if (!peer->last && node != fabric.node)
        fabric.waiting[fabric.num_waiting++] = node;
    if (!peer->last || peer->last->used + packet_size(length) > FRAME_SIZE) {
        peer->last = frame_get();
        STAILQ_INSERT_TAIL(&peer->frames, peer->last, next);
    }
    return (struct packet *)(peer->last->bytes + peer->last->used);
}

void link_commit(unsigned node)
{
    struct peer *peer = &fabric.peers[node];
    const struct packet *packet = (struct packet *)(peer->last->bytes + peer->last->used);
    size_t size = packet_size(packet->length);

    peer->last->used += size;
    peer->backlog += size;
    if (packet_is_reliable_request(packet)) {
        peer->last->request_bytes += size;
        peer->request_bytes += size;
    }
}

bool link_has_room(unsigned node)
{
    return fabric.peers[node].request_bytes < MAX_REQUEST_BYTES;
}

uint64_t link_last_moved(unsigned node)
{
    return fabric.peers[node].last_moved;
}

uint64_t link_backlog(unsigned node)
{
    return fabric.peers[node].backlog;
}

static void complain_of_socket(void)
{
    if (!fabric.has_complained)
        socket_complain();
    fabric.has_complained = true;
}

static bool connect_to(unsigned node)
{
    struct peer *peer = &fabric.peers[node];
    const int buffer = SOCKET_BUFFER;
    struct socket_name name;

    if (peer->fd >= 0)
        return true;
    name = name_of(node);
    peer->fd = socket_open();
    if (peer->fd < 0) {
        complain_of_socket();
        return false;
    }
    setsockopt(peer->fd, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer));
    if (!socket_connect(peer->fd, &name))
        disconnect(peer);
    return peer->fd >= 0;
}

bool link_is_alive(unsigned node)
{
    struct pollfd connection = {.fd = fabric.peers[node].fd};

    return node == fabric.node || (connection.fd >= 0 && poll(&connection, 1, 0) == 0);
}

uint64_t link_last_heard(unsigned node)
{
    return fabric.peers[node].last_heard;
}

/* False if the frame must be offered again. One that has no receiver is simply gone. */
static bool send_frame(unsigned node, const struct frame *frame)
{
    struct peer *peer = &fabric.peers[node];

    /* The second try finds a process that has taken over the number. */
    for (int tries = 0; tries < 2 && frame->used && connect_to(node); tries++) {
        if (send(peer->fd, frame->bytes, frame->used, MSG_NOSIGNAL) >= 0)
            break;
        if (errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM)
            return false;
        disconnect(peer);
    }
    return true;
}

bool link_flush(void)
{
    unsigned still_waiting = 0;

    for (unsigned i = 0; i < fabric.num_waiting; i++) {
        unsigned node = fabric.waiting[i];
        struct peer *peer = &fabric.peers[node];

        while (peer->last && send_frame(node, STAILQ_FIRST(&peer->frames)))
            frame_put(dequeue(peer));
        if (peer->last)
            fabric.waiting[still_waiting++] = node;
    }
    fabric.num_waiting = still_waiting;
    return still_waiting == 0;
}

void link_drain(void)
{
    uint64_t deadline = clock_ns() + DRAIN_NS;

    while (!link_flush() && clock_ns() < deadline)
        usleep(200);
}

static void watch_fd(struct link_watch *watch, int fd, short events)
{
    watch->fds[watch->count++] = (struct pollfd){.fd = fd, .events = events};
}

void link_prepare(struct link_watch *watch, int other)
{
    bool is_deaf = clock_ns() < fabric.deaf_until;

    watch->count = 0;
    watch->longest_wait_ns = is_deaf ? ACCEPT_PAUSE_NS : NEVER;
    watch_fd(watch, fabric.wake, POLLIN);
    watch_fd(watch, is_deaf ? -1 : fabric.listener, POLLIN);
    for (unsigned i = 0; i < fabric.num_inbound; i++)
        watch_fd(watch, fabric.inbound[i], POLLIN);
    for (unsigned i = 0; i < fabric.num_waiting; i++)
        watch_fd(watch, fabric.peers[fabric.waiting[i]].fd, POLLOUT);
    watch_fd(watch, other, POLLIN);
}

void link_wait(struct link_watch *watch, uint64_t timeout_ns)
{
    uint64_t wait_ns = MIN(timeout_ns, watch->longest_wait_ns);
    struct timespec timeout = to_timespec(wait_ns);
    eventfd_t wakes;

    ppoll(watch->fds, watch->count, wait_ns == NEVER ? NULL : &timeout, NULL);
    if (watch->fds[WATCH_WAKE].revents)
        eventfd_read(watch->fds[WATCH_WAKE].fd, &wakes);
}

void link_wake(void)
{
    eventfd_write(fabric.wake, 1);
}

static void deliver_frame(const struct frame *frame, void (*deliver)(const struct packet *packet))
{
    uint64_t now = clock_ns();

    for (size_t at = 0; at + sizeof(struct packet) <= frame->used;) {
        const struct packet *packet = (const struct packet *)(frame->bytes + at);

        at += packet_size(packet->length);
        if (at > frame->used)
            break;
        fabric.peers[node_of(packet->src_qpn)].last_heard = now;
        deliver(packet);
    }
}

/* False once the sender has gone. */
static bool read_connection(int fd, void (*deliver)(const struct packet *packet))
{
    struct frame *frame = frame_get();
    ssize_t size = 1;

    for (unsigned i = 0; i < FRAMES_PER_ROUND && size > 0; i++) {
        size = recv(fd, frame->bytes, FRAME_SIZE, 0);
        if (size < 0 && errno != EAGAIN)
            size = 0;
        frame->used = MAX(size, 0);
        deliver_frame(frame, deliver);
    }
    frame_put(frame);
    return size != 0;
}

static void accept_connections(void)
{
    int fd;

    while ((fd = socket_accept(fabric.listener)) >= 0) {
        if (fabric.num_inbound < COUNT_OF(fabric.inbound))
            fabric.inbound[fabric.num_inbound++] = fd;
        else
            close(fd);
    }
    /* The connection stays queued, and watching for it would spin. */
    if (errno != EAGAIN && errno != ECONNABORTED) {
        complain_of_socket();
        fabric.deaf_until = clock_ns() + ACCEPT_PAUSE_NS;
    }
}

bool link_receive(const struct link_watch *watch, void (*deliver)(const struct packet *packet))
{
    struct peer *self = &fabric.peers[fabric.node];
    const struct frame *last = self->last;
    bool received = last != NULL;
    unsigned open = 0;

    /* The answers that these frames draw wait for the next round. */
    for (bool more = received; more;) {
        struct frame *frame = dequeue(self);

        more = frame != last;
        deliver_frame(frame, deliver);
        frame_put(frame);
    }

    for (unsigned i = 0; i < fabric.num_inbound; i++) {
        bool ready = watch->fds[WATCH_INBOUND + i].revents;

        received |= ready;
        if (!ready || read_connection(fabric.inbound[i], deliver))
            fabric.inbound[open++] = fabric.inbound[i];
        else
            close(fabric.inbound[i]);
    }
    fabric.num_inbound = open;

    if (watch->fds[WATCH_LISTENER].revents) {
        accept_connections();
        received = true;
    }
    return received;
}
