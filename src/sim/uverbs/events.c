/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the adapter's events into those of verbs and DEVX. */
#include "sim/uverbs/events.h"

#include "sim/base/util.h"
#include "sim/devx/prm.h"
#include "sim/uverbs/context.h"

#include <rdma/ib_user_verbs.h>

#define SYNDROME_CQ_OVERRUN 1
#define VERBS_SPEED_CHANGE  20 /* older headers lack it */

static void notify_subscribers(const struct object *object, enum nic_event event)
{
    uint8_t entry[EVENT_ENTRY_SIZE] = {0};

    prm_set(entry, EQE_TYPE, event);
    if (event == EVENT_CQ_ERROR) {
        prm_set(entry, EQE_ERROR_CQN, object->handle);
        prm_set(entry, EQE_CQ_SYNDROME, SYNDROME_CQ_OVERRUN);
    } else {
        prm_set(entry, EQE_NUMBER, object_is_qp(object) ? object->qp->number : object->handle);
    }
    subscriptions_notify(&object->subscriptions, event, entry);
}

void events_notify_object(struct listener *listener, enum nic_event event)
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

    /* Linux passes no event of a DC target on to verbs. */
    if (object->is_devx || object->type == OBJECT_DCT) {
        notify_subscribers(object, event);
    } else if (event != EVENT_COMPLETION) {
        const struct ib_uverbs_async_event_desc async = {object->user_handle, verbs_events[event],
                                                         0};

        object->async_events++;
        channel_post(object->context->async, &object->queued_events, &async, sizeof(async));
    } else if (object->completion_channel) {
        object->completion_events++;
        channel_post(object->completion_channel, &object->queued_events, &object->user_handle,
                     sizeof(object->user_handle));
    }
}

void events_notify_device(enum device_event event, struct port port)
{
    static const enum ibv_event_type verbs_events[] = {
        [DEVICE_FATAL] = IBV_EVENT_DEVICE_FATAL,
        [DEVICE_PORT_DOWN] = IBV_EVENT_PORT_ERR,
        [DEVICE_PORT_ACTIVE] = IBV_EVENT_PORT_ACTIVE,
        [DEVICE_PKEY_CHANGE] = IBV_EVENT_PKEY_CHANGE,
        [DEVICE_SPEED_CHANGE] = (enum ibv_event_type)VERBS_SPEED_CHANGE,
    };
    const struct ib_uverbs_async_event_desc async = {port.number, verbs_events[event], 0};
    uint8_t entry[EVENT_ENTRY_SIZE] = {0};
    const struct context *context;

    prm_set(entry, EQE_TYPE, EVENT_PORT_CHANGE);
    prm_set(entry, EQE_SUBTYPE, event);
    prm_set(entry, EQE_PORT, port.number);
    LIST_FOREACH(context, &contexts, next) {
        if (context->device != port.device)
            continue;
        channel_post(context->async, NULL, &async, sizeof(async));
        if (event != DEVICE_FATAL && event != DEVICE_SPEED_CHANGE)
            subscriptions_notify(&context->subscriptions, EVENT_PORT_CHANGE, entry);
    }
}
