/* SPDX-License-Identifier: BSD-3-Clause */
/* What a context holds: objects, whether verbs or DEVX made them, and their events. */
#include "sim/uverbs/object.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/nic/engine.h"
#include "sim/uverbs/context.h"
#include "sim/uverbs/prm.h"

#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MAX_HANDLES  0xfffff0
#define FIRST_HANDLE 1

static struct table handles;

void subscriptions_notify(const struct subscription_list *list, enum nic_event event,
                          const uint8_t entry[64])
{
    const struct subscription *subscription;

    LIST_FOREACH(subscription, list, next) {
        uint8_t bytes[MAX_EVENT_SIZE];

        if (!(subscription->events >> event & 1))
            continue;
        memcpy(bytes, &subscription->cookie, sizeof(uint64_t));
        memcpy(bytes + sizeof(uint64_t), entry, sizeof(bytes) - sizeof(uint64_t));
        if (subscription->event_fd >= 0)
            eventfd_write(subscription->event_fd, 1);
        else
            channel_post(subscription->channel, bytes,
                         subscription->channel->kind == CHANNEL_DEVX ? sizeof(bytes)
                                                                     : sizeof(uint64_t));
    }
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

static void notify(struct listener *listener, enum nic_event event)
{
    static const enum ibv_event_type verbs_events[] = {
        [EVENT_ESTABLISHED] = IBV_EVENT_COMM_EST,
        [EVENT_CQ_ERROR] = IBV_EVENT_CQ_ERR,
        [EVENT_QP_FATAL] = IBV_EVENT_QP_FATAL,
        [EVENT_QP_REQUEST_ERROR] = IBV_EVENT_QP_REQ_ERR,
        [EVENT_QP_ACCESS_ERROR] = IBV_EVENT_QP_ACCESS_ERR,
        [EVENT_LAST_WQE] = IBV_EVENT_QP_LAST_WQE_REACHED,
        [EVENT_SRQ_LIMIT] = IBV_EVENT_SRQ_LIMIT_REACHED,
    };
    struct object *object = OWNER_OF(listener, struct object, listener);
    const struct ib_uverbs_async_event_desc async = {object->user_handle, verbs_events[event], 0};
    uint8_t entry[64] = {0};

    prm_set(entry, EQE_TYPE, event);
    prm_set(entry, event == EVENT_CQ_ERROR ? EQE_ERROR_CQN : EQE_NUMBER,
            object->type == OBJECT_QP ? object->qp->number : object->handle);
    subscriptions_notify(&object->subscriptions, event, entry);
    if (object->is_devx)
        return;

    if (event != EVENT_COMPLETION) {
        object->async_events++;
        channel_post(object->context->async, &async, sizeof(async));
    } else if (object->completion_channel) {
        object->completion_events++;
        channel_post(object->completion_channel, &object->user_handle, sizeof(object->user_handle));
    }
}

struct object *object_new(struct context *context, enum object_type type, size_t body_size)
{
    struct object *object = calloc(1, sizeof(*object) + body_size);

    if (!object || !table_insert(&handles, object, MAX_HANDLES, &object->handle)) {
        free(object);
        return NULL;
    }
    object->handle += FIRST_HANDLE;
    object->listener.notify = notify;
    object->context = context;
    object->type = type;
    object->body = object + 1;
    LIST_INSERT_HEAD(&context->objects, object, in_context);
    context->newborn = object;
    count(COUNTER_live_objects);
    return object;
}

struct object *object_find_any(struct context *context, uint64_t handle)
{
    struct object *object = table_find(&handles, MIN(handle - FIRST_HANDLE, MAX_HANDLES));

    return object && object->context == context ? object : NULL;
}

struct object *object_find(struct context *context, enum object_type type, uint64_t handle)
{
    struct object *object = object_find_any(context, handle);

    return object && object->type == type ? object : NULL;
}

struct object *object_use(struct object *user, enum object_type type, uint64_t handle)
{
    struct object *object = object_find(user->context, type, handle);

    if (!object || object == user)
        return NULL;
    object->users++;
    user->used[user->num_used++] = object;
    return object;
}

int object_destroy(struct object *object, struct event_counts *counts)
{
    if (object->users)
        return EBUSY;
    if (object->stop)
        object->stop(object);

    if (object->completion_events)
        object->completion_events -=
            channel_retract(object->completion_channel, object->user_handle);
    if (object->async_events)
        object->async_events -= channel_retract(object->context->async, object->user_handle);
    if (counts)
        *counts = (struct event_counts){object->completion_events, object->async_events};
    channel_put(object->completion_channel);
    subscriptions_free(&object->subscriptions);

    while (object->num_used)
        object->used[--object->num_used]->users--;
    dma_unpin(object->pinned);
    LIST_REMOVE(object, in_context);
    table_remove(&handles, object->handle - FIRST_HANDLE);
    counter_add(COUNTER_live_objects, -1);
    free(object);
    return 0;
}

void objects_forget_all(void)
{
    handles = (struct table){0};
}
