/* SPDX-License-Identifier: BSD-3-Clause */
/* Which events a DEVX program has asked for, and on which channel. */
#ifndef SIM_UVERBS_SUBSCRIPTION_H
#define SIM_UVERBS_SUBSCRIPTION_H

#include "sim/uverbs/channel.h"

#define EVENT_ENTRY_SIZE 64

struct subscription {
    LIST_ENTRY(subscription) next;
    struct channel *channel;
    uint64_t cookie;
    uint64_t last_serial; /* in a channel without data */
    uint16_t event;
    int event_fd; /* signalled in place of the channel, or -1 */
};

LIST_HEAD(subscription_list, subscription);

/* Adds a copy, with its own hold on the channel and the descriptor. Returns 0 or an errno. */
int subscriptions_add(struct subscription_list *list, const struct subscription *wanted);
void subscriptions_notify(const struct subscription_list *list, uint16_t event,
                          const uint8_t entry[EVENT_ENTRY_SIZE]);
void subscriptions_free(struct subscription_list *list);

#endif
