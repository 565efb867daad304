/* SPDX-License-Identifier: BSD-3-Clause */
/* Which events a DEVX program has asked for, and on which channel. */
#include "sim/uverbs/subscription.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

int subscriptions_add(struct subscription_list *list, const struct subscription *wanted)
{
    struct subscription *subscription = malloc(sizeof(*subscription));

    if (!subscription)
        return ENOMEM;
    *subscription = *wanted;
    if (wanted->event_fd != -1) {
        subscription->event_fd = fcntl(wanted->event_fd, F_DUPFD_CLOEXEC, 0);
        if (subscription->event_fd < 0) {
            free(subscription);
            return EBADF;
        }
    }
    channel_get(subscription->channel);
    LIST_INSERT_HEAD(list, subscription, next);
    return 0;
}

static void deliver(struct subscription *subscription, const uint8_t entry[EVENT_ENTRY_SIZE])
{
    struct channel *channel = subscription->channel;
    uint8_t bytes[sizeof(subscription->cookie) + EVENT_ENTRY_SIZE];

    if (subscription->event_fd >= 0) {
        eventfd_write(subscription->event_fd, 1);
    } else if (channel->kind == CHANNEL_DEVX) {
        memcpy(bytes, &subscription->cookie, sizeof(subscription->cookie));
        memcpy(bytes + sizeof(subscription->cookie), entry, EVENT_ENTRY_SIZE);
        channel_post(channel, NULL, bytes, sizeof(bytes));
    } else if (channel_has_read(channel, subscription->last_serial, sizeof(subscription->cookie))) {
        /* Without data, events merge while one is unread. */
        channel_post(channel, NULL, &subscription->cookie, sizeof(subscription->cookie));
        subscription->last_serial = channel->posted;
    }
}

void subscriptions_notify(const struct subscription_list *list, uint16_t event,
                          const uint8_t entry[EVENT_ENTRY_SIZE])
{
    struct subscription *subscription;

    LIST_FOREACH(subscription, list, next)
        if (subscription->event == event)
            deliver(subscription, entry);
}

void subscriptions_free(struct subscription_list *list)
{
    struct subscription *next;

    for (struct subscription *each = LIST_FIRST(list); each; each = next) {
        next = LIST_NEXT(each, next);
        if (each->event_fd >= 0)
            close(each->event_fd);
        channel_put(each->channel);
        free(each);
    }
    LIST_INIT(list);
}
