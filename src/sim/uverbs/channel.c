/* SPDX-License-Identifier: BSD-3-Clause */
/* The descriptors from which a program reads its events. */
#include "sim/uverbs/channel.h"

#include "sim/uverbs/descriptor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* An event for which the socket has no room yet. */
struct queued_event {
    TAILQ_ENTRY(queued_event) next;
    size_t size;
    uint8_t bytes[MAX_EVENT_SIZE];
};

static LIST_HEAD(, channel) channels;

struct channel *channel_new(enum channel_kind kind)
{
    struct channel *channel = calloc(1, sizeof(*channel));
    int fds[2];

    if (!channel || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) != 0) {
        free(channel);
        return NULL;
    }
    *channel = (struct channel){.kind = kind, .reader = fds[0], .writer = fds[1], .references = 1};
    TAILQ_INIT(&channel->backlog);
    LIST_INSERT_HEAD(&channels, channel, next);
    descriptor_watch(channel->reader);
    return channel;
}

struct channel *channel_find(int64_t reader)
{
    struct channel *channel;

    LIST_FOREACH(channel, &channels, next)
        if (channel->reader == reader)
            return channel;
    return NULL;
}

struct channel *channel_get(struct channel *channel)
{
    channel->references++;
    return channel;
}

void channel_put(struct channel *channel)
{
    if (channel && --channel->references == 0)
        free(channel);
}

void channel_disconnect(struct channel *channel)
{
    struct queued_event *next;

    for (struct queued_event *event = TAILQ_FIRST(&channel->backlog); event; event = next) {
        next = TAILQ_NEXT(event, next);
        free(event);
    }
    TAILQ_INIT(&channel->backlog);
    close(channel->writer);
    channel->reader = -1;
    LIST_REMOVE(channel, next);
    channel_put(channel);
}

static bool offer(const struct channel *channel, const void *event, size_t size)
{
    return send(channel->writer, event, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
}

static void enqueue(struct event_queue *queue, const void *bytes, size_t size)
{
    struct queued_event *event = malloc(sizeof(*event));

    if (!event)
        return;
    event->size = size;
    memcpy(event->bytes, bytes, size);
    TAILQ_INSERT_TAIL(queue, event, next);
}

void channel_post(struct channel *channel, const void *event, size_t size)
{
    if (!channel || channel->reader < 0)
        return;
    channel->posted++;
    if (!TAILQ_EMPTY(&channel->backlog) || !offer(channel, event, size))
        enqueue(&channel->backlog, event, size);
}

bool channel_has_read(const struct channel *channel, uint64_t serial, size_t size)
{
    const struct queued_event *event;
    uint64_t unread;
    int bytes = 0;

    if (!serial || ioctl(channel->reader, FIONREAD, &bytes) != 0)
        return true;
    unread = bytes / size;
    TAILQ_FOREACH(event, &channel->backlog, next)
        unread++;
    return serial + unread <= channel->posted;
}

static void flush(struct channel *channel)
{
    struct queued_event *event = TAILQ_FIRST(&channel->backlog);

    while (event && offer(channel, event->bytes, event->size)) {
        struct queued_event *next = TAILQ_NEXT(event, next);

        TAILQ_REMOVE(&channel->backlog, event, next);
        free(event);
        event = next;
    }
}

unsigned channel_retract(struct channel *channel, uint64_t source)
{
    struct event_queue unread = TAILQ_HEAD_INITIALIZER(unread);
    uint8_t bytes[MAX_EVENT_SIZE];
    struct queued_event *next;
    unsigned retracted = 0;
    ssize_t size;

    if (!channel || channel->reader < 0)
        return 0;
    while ((size = recv(channel->reader, bytes, sizeof(bytes), MSG_DONTWAIT)) > 0)
        enqueue(&unread, bytes, size);
    TAILQ_CONCAT(&unread, &channel->backlog, next);

    for (struct queued_event *event = TAILQ_FIRST(&unread); event; event = next) {
        next = TAILQ_NEXT(event, next);
        if (memcmp(event->bytes, &source, sizeof(source)) == 0) {
            free(event);
            retracted++;
        } else {
            TAILQ_INSERT_TAIL(&channel->backlog, event, next);
        }
    }
    flush(channel);
    return retracted;
}

bool channel_flush_all(void)
{
    struct channel *channel;
    bool flushed = true;

    LIST_FOREACH(channel, &channels, next) {
        flush(channel);
        flushed &= TAILQ_EMPTY(&channel->backlog);
    }
    return flushed;
}

void channel_forget_all(void)
{
    struct channel *channel;

    LIST_FOREACH(channel, &channels, next)
        close(channel->writer);
    LIST_INIT(&channels);
}
