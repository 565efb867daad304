/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls the event functions of libuct_ib. */
#include "uct/abi/last_wqe.h"

#include "uct/abi/callbacks.h"
#include "uct/abi/stock.h"

#include <pthread.h>

static struct {
    ucs_status_t (*subscribe)(rcx_stock_device_t *, enum ibv_event_type, uint32_t);
    ucs_status_t (*await)(rcx_stock_device_t *, enum ibv_event_type, uint32_t, rcx_last_wqe_t *);
    void (*unsubscribe)(rcx_stock_device_t *, enum ibv_event_type, uint32_t);
} stock;

/*
 * A fatal event fires every QP's event a second time. Stock then queues the callback twice, and
 * forgets how to remove the first. So a QP's callback does nothing, and stays out of any worker.
 */
static struct {
    pthread_mutex_t lock;
    union {
        ucs_callbackq_t queue;
        uint64_t room_for_any_version[64];
    };
    bool exists;
} siding = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void set_up(void)
{
    siding.exists = ucs_callbackq_init(&siding.queue) == UCS_OK;
    stock.subscribe = rcx_stock_function("uct_ib_device_async_event_register");
    stock.await = rcx_stock_function("uct_ib_device_async_event_wait");
    stock.unsubscribe = rcx_stock_function("uct_ib_device_async_event_unregister");
}

ucs_status_t rcx_last_wqe_subscribe(rcx_last_wqe_t *event, rcx_stock_device_t *device, uint32_t qpn)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, set_up);
    if (stock.subscribe == NULL || stock.await == NULL || stock.unsubscribe == NULL ||
        !siding.exists)
        return UCS_ERR_UNSUPPORTED;

    ucs_status_t status = stock.subscribe(device, IBV_EVENT_QP_LAST_WQE_REACHED, qpn);
    if (status == UCS_OK)
        *event = (rcx_last_wqe_t){.device = device, .qpn = qpn};
    return status;
}

/* Progress calls this until it is taken off the queue, which unsubscribing does. */
static unsigned on_event(void *arg)
{
    rcx_last_wqe_t *event = arg;

    rcx_last_wqe_unsubscribe(event);
    event->on_reached(event);
    return 1;
}

static unsigned do_nothing(void *event)
{
    (void)event;
    return 0;
}

static void await(rcx_last_wqe_t *event, ucs_callback_t callback, ucs_callbackq_t *queue)
{
    event->callback = callback;
    event->queue = queue;
    stock.await(event->device, IBV_EVENT_QP_LAST_WQE_REACHED, event->qpn, event);
}

void rcx_last_wqe_await(rcx_last_wqe_t *event, rcx_uct_worker_t *worker)
{
    await(event, on_event, &rcx_worker_handle(worker)->progress_q);
}

bool rcx_last_wqe_poll(rcx_last_wqe_t *event)
{
    if (event->device == NULL)
        return false;
    if (event->queue == NULL)
        await(event, do_nothing, &siding.queue);
    return rcx_last_wqe_has_fired(event);
}

void rcx_last_wqe_unsubscribe(rcx_last_wqe_t *event)
{
    if (event->device == NULL)
        return;
    stock.unsubscribe(event->device, IBV_EVENT_QP_LAST_WQE_REACHED, event->qpn);
    event->device = NULL;

    /* A queue drops a removed callback only when it is next run. */
    if (event->queue == &siding.queue) {
        pthread_mutex_lock(&siding.lock);
        rcx_run_callbacks(&siding.queue);
        pthread_mutex_unlock(&siding.lock);
    }
}
