/* SPDX-License-Identifier: BSD-3-Clause */
/* The DEVX methods that make event channels and subscribe to events. */
#include "sim/uverbs/command.h"

#include <errno.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#define MAX_EVENT_TYPES 16

/* A bit for each type that the kernel allows where the firmware gives no list of its own. */
#define OBJECT_EVENTS 0x311f00bfU /* 0 to 5, 7, 0x10 to 0x14, 0x18, 0x1c and 0x1d */
#define DEVICE_EVENTS (1U << EVENT_PORT_CHANGE)

static int create_event_channel(struct method *method)
{
    uint64_t flags = attribute_number(method, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS);
    const struct channel *channel;

    if (!attribute_find(method, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE) || method->error ||
        (flags & ~MLX5_IB_UAPI_DEVX_CR_EV_CH_FLAGS_OMIT_DATA))
        return EINVAL;
    channel = channel_new(flags ? CHANNEL_DEVX_WITHOUT_DATA : CHANNEL_DEVX);
    if (!channel)
        return errno;
    attribute_set_handle(method, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, channel->reader);
    return 0;
}

/* Returns how many types are wanted, or 0 if the list is malformed or has one not allowed. */
static size_t read_event_types(struct method *method, uint32_t allowed,
                               uint16_t types[MAX_EVENT_TYPES])
{
    size_t size = attribute_size(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST);
    size_t count = size / sizeof(*types);

    if (count > MAX_EVENT_TYPES || size % sizeof(*types))
        return 0;
    attribute_read(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST, types, size);
    for (size_t i = 0; i < count; i++)
        if (types[i] >= 32 || !(allowed >> types[i] & 1))
            return 0;
    return count;
}

static int subscribe(struct method *method)
{
    bool has_object = attribute_find(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE);
    bool has_cookie = attribute_find(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE);
    bool has_fd = attribute_find(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM);
    struct subscription wanted = {
        .channel = channel_find(
            (int64_t)attribute_number(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE)),
        .cookie =
            has_cookie ? attribute_number(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE) : 0,
        .event_fd =
            has_fd ? (int)attribute_number(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM) : -1,
    };
    struct subscription_list *list = &method->context->subscriptions;
    uint16_t types[MAX_EVENT_TYPES];
    size_t count = read_event_types(method, has_object ? OBJECT_EVENTS : DEVICE_EVENTS, types);
    int error = 0;

    if (has_object) {
        uint64_t handle = attribute_number(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE);
        struct object *object = object_find_any(method->context, handle);

        if (!object || !object->is_devx)
            return object_lookup_error(method->context, handle);
        list = &object->subscriptions;
    }
    if (!method->context->has_devx || !wanted.channel || wanted.channel->kind < CHANNEL_DEVX ||
        !count || (has_cookie && has_fd) || method->error)
        return EINVAL;
    for (size_t i = 0; i < count && !error; i++) {
        wanted.event = types[i];
        error = subscriptions_add(list, &wanted);
    }
    return error;
}

const struct method_spec event_methods[] = {
    {MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD, MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC,
     create_event_channel, 0, 2, false},
    {MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_SUBSCRIBE_EVENT, subscribe, 0, 5, false},
    {0},
};
