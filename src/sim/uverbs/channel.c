/* SPDX-License-Identifier: BSD-3-Clause */
/* The descriptors from which a program reads its events. */
#include "sim/uverbs/channel.h"

#include "sim/base/counters.h"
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
    struct channel *channel; /* NULL unless it is in its source's list */
    LIST_ENTRY(queued_event) in_source;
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

/* Frees an event of the backlog, and returns the next. */
static struct queued_event *dequeue(struct channel *channel, struct queued_event *event)
{
    struct queued_event *next = TAILQ_NEXT(event, next);

    TAILQ_REMOVE(&channel->backlog, event, next);
    channel->backlog_length--;
    if (event->channel)
        LIST_REMOVE(event, in_source);
    free(event);
    count(COUNTER_engine_steps);
    return next;
}

void channel_disconnect(struct channel *channel)
{
    for (struct queued_event *event = TAILQ_FIRST(&channel->backlog); event;)
        event = dequeue(channel, event);
    close(channel->writer);
    channel->reader = -1;
    LIST_REMOVE(channel, next);
    channel_put(channel);
}

static bool offer(const struct channel *channel, const void *event, size_t size)
{
    return send(channel->writer, event, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
}

static struct queued_event *copy_event(const void *bytes, size_t size)
{
    struct queued_event *event = calloc(1, sizeof(*event));

    if (event) {
        event->size = size;
        memcpy(event->bytes, bytes, size);
    }
    return event;
}

void channel_post(struct channel *channel, struct event_source *source, const void *event,
                  size_t size)
{
    struct queued_event *queued;

    if (!channel || channel->reader < 0)
        return;
    channel->posted++;
    if (!channel->backlog_length && offer(channel, event, size))
        return;
    queued = copy_event(event, size);
    if (!queued)
        return;
    TAILQ_INSERT_TAIL(&channel->backlog, queued, next);
    channel->backlog_length++;
    if (source) {
        queued->channel = channel;
        LIST_INSERT_HEAD(source, queued, in_source);
    }
}

bool channel_has_read(const struct channel *channel, uint64_t serial, size_t size)
{
    int bytes = 0;

    return !serial || ioctl(channel->reader, FIONREAD, &bytes) != 0 ||
           serial + bytes / size + channel->backlog_length <= channel->posted;
}

static void flush(struct channel *channel)
{
    struct queued_event *event = TAILQ_FIRST(&channel->backlog);

    while (event && offer(channel, event->bytes, event->size))
        event = dequeue(channel, event);
}

/* Empties the socket, which holds a few hundred events at most, and puts the others back. */
static unsigned retract_from_socket(const struct channel *channel, uint64_t name)
{
    struct event_queue kept = TAILQ_HEAD_INITIALIZER(kept);
    uint8_t bytes[MAX_EVENT_SIZE];
    struct queued_event *event;
    unsigned retracted = 0;
    ssize_t size;

    while ((size = recv(channel->reader, bytes, sizeof(bytes), MSG_DONTWAIT)) > 0) {
        if (memcmp(bytes, &name, sizeof(name)) == 0)
            retracted++;
        else if ((event = copy_event(bytes, size)))
            TAILQ_INSERT_TAIL(&kept, event, next);
    }
    for (struct queued_event *next = TAILQ_FIRST(&kept); (event = next);) {
        next = TAILQ_NEXT(event, next);
        offer(channel, event->bytes, event->size);
        free(event);
    }
    return retracted;
}

uint32_t channel_retract(struct channel *channel, struct event_source *source, uint64_t name,
                         uint32_t posted)
{
    struct queued_event *event;

    if (!channel || channel->reader < 0)
        return posted;
    for (struct queued_event *next = LIST_FIRST(source); (event = next);) {
        next = LIST_NEXT(event, in_source);
        if (event->channel == channel) {
            dequeue(channel, event);
            posted--;
        }
    }
    if (posted) {
        posted -= retract_from_socket(channel, name);
        flush(channel);
    }
    return posted;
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
