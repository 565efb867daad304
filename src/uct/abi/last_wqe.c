/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls the event functions of libuct_ib. */
#include "uct/abi/last_wqe.h"

#include "uct/abi/stock.h"

#include <pthread.h>

static struct {
    ucs_status_t (*subscribe)(rcx_stock_device_t *, enum ibv_event_type, uint32_t);
    ucs_status_t (*await)(rcx_stock_device_t *, enum ibv_event_type, uint32_t, rcx_last_wqe_t *);
    void (*unsubscribe)(rcx_stock_device_t *, enum ibv_event_type, uint32_t);
} stock;

static void find_functions(void)
{
    stock.subscribe = rcx_stock_function("uct_ib_device_async_event_register");
    stock.await = rcx_stock_function("uct_ib_device_async_event_wait");
    stock.unsubscribe = rcx_stock_function("uct_ib_device_async_event_unregister");
}

ucs_status_t rcx_last_wqe_subscribe(rcx_last_wqe_t *event, rcx_stock_device_t *device, uint32_t qpn)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_functions);
    if (stock.subscribe == NULL || stock.await == NULL || stock.unsubscribe == NULL)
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

    event->reached = true;
    rcx_last_wqe_unsubscribe(event);
    if (event->on_reached != NULL)
        event->on_reached(event);
    return 1;
}

void rcx_last_wqe_await(rcx_last_wqe_t *event, rcx_uct_worker_t *worker)
{
    if (event->device == NULL)
        return;
    event->callback = on_event;
    event->queue = &worker->public_part.progress_q;
    stock.await(event->device, IBV_EVENT_QP_LAST_WQE_REACHED, event->qpn, event);
}

void rcx_last_wqe_unsubscribe(rcx_last_wqe_t *event)
{
    if (event->device != NULL)
        stock.unsubscribe(event->device, IBV_EVENT_QP_LAST_WQE_REACHED, event->qpn);
    event->device = NULL;
}
