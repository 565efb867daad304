/* SPDX-License-Identifier: BSD-3-Clause */
/* The descriptors from which a program reads its events. */
#ifndef SIM_UVERBS_CHANNEL_H
#define SIM_UVERBS_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#define MAX_EVENT_SIZE 72

enum channel_kind {
    CHANNEL_ASYNC,
    CHANNEL_COMPLETION,
    CHANNEL_DEVX,
    CHANNEL_DEVX_WITHOUT_DATA,
};

/* Those events of one object for which a channel has had no room yet. */
LIST_HEAD(event_source, queued_event);

struct channel {
    enum channel_kind kind;
    int reader; /* the program's; -1 once it has closed it */
    int writer;
    unsigned references;
    uint64_t posted; /* the serial number of the latest event */
    TAILQ_HEAD(event_queue, queued_event) backlog;
    uint64_t backlog_length;
    LIST_ENTRY(channel) next;
};

/* The program's descriptor is the first reference. NULL, with errno set, on failure. */
struct channel *channel_new(enum channel_kind kind);
struct channel *channel_find(int64_t reader);
struct channel *channel_get(struct channel *channel);
void channel_put(struct channel *channel);
/* The program is about to close its descriptor. */
void channel_disconnect(struct channel *channel);

/* An event starts with eight bytes that name its source. `source` is NULL if none is taken back. */
void channel_post(struct channel *channel, struct event_source *source, const void *event,
                  size_t size);

/* Whether the program has read the event with this serial number, if all have this size. */
bool channel_has_read(const struct channel *channel, uint64_t serial, size_t size);

/* Takes back the unread ones of the events that a source has posted. Returns how many were read. */
uint32_t channel_retract(struct channel *channel, struct event_source *source, uint64_t name,
                         uint32_t posted);

/* False while some events still find no room. */
bool channel_flush_all(void);
void channel_forget_all(void);

#endif
