/* SPDX-License-Identifier: BSD-3-Clause */
/* What a context holds: objects, whether verbs or DEVX made them. */
#include "sim/uverbs/object.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/uverbs/context.h"
#include "sim/uverbs/events.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_HANDLES  0xfffff0
#define FIRST_HANDLE 1

static struct table handles;

struct object *object_new(struct context *context, enum object_type type, size_t body_size)
{
    struct object *object = calloc(1, sizeof(*object) + body_size);

    if (!object || !table_insert(&handles, object, MAX_HANDLES, &object->handle)) {
        free(object);
        return NULL;
    }
    object->handle += FIRST_HANDLE;
    object->listener.notify = events_notify_object;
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

int object_lookup_error(struct context *context, uint64_t handle)
{
    return object_find_any(context, handle) ? EINVAL : ENOENT;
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
    struct event_counts read;

    if (object->users)
        return EBUSY;
    if (object->stop)
        object->stop(object);

    read.completion = channel_retract(object->completion_channel, &object->queued_events,
                                      object->user_handle, object->completion_events);
    read.async = channel_retract(object->context->async, &object->queued_events,
                                 object->user_handle, object->async_events);
    if (counts)
        *counts = read;
    channel_put(object->completion_channel);
    subscriptions_free(&object->subscriptions);

    while (object->num_used)
        object->used[--object->num_used]->users--;
    dma_unpin(object->pinned);
    dbrec_page_put(object->dbrec_page);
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
