/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The events of DEVX queues. Completions have a channel of their own, on which a worker sleeps.
 * The other channel carries what must be read whether it sleeps or not.
 */
#include "uct/ib/mlx5/dev/devx.h"

#include <errno.h>
#include <search.h>

typedef enum {
    EVENT_COMPLETION = 0x00,
    EVENT_CQ_ERROR = 0x04,
    EVENT_LAST_WQE = 0x13
} event_t;

/*
 * A cookie on the queues' channel is a QP's serial or a CQ's number, above this bit. An event may
 * be read after its QP is gone, when the QP's address and number may be another's.
 */
enum {
    COOKIE_IS_CQ = 1
};

static ucs_status_t subscribe(struct mlx5dv_devx_event_channel *channel, rcx_handle_t *handle,
                              event_t event, uint64_t cookie, rcx_fault_t *fault)
{
    uint16_t type = event;
    int error =
        mlx5dv_devx_subscribe_devx_event(channel, handle->object, sizeof(type), &type, cookie);

    if (error != 0)
        return rcx_fail_call(fault, "mlx5dv_devx_subscribe_devx_event", error, (rcx_demand_t){0});
    return UCS_OK;
}

static bool next_event(struct mlx5dv_devx_event_channel *channel, uint64_t *cookie)
{
    struct mlx5dv_devx_async_event_hdr event;

    if (mlx5dv_devx_get_event(channel, &event, sizeof(event)) < (ssize_t)sizeof(event))
        return false;
    *cookie = event.cookie;
    return true;
}

ucs_status_t rcx_devx_subscribe_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq,
                                   rcx_fault_t *fault)
{
    ucs_status_t status = subscribe(adapter->devx->completion_events, &cq->handle, EVENT_COMPLETION,
                                    (uintptr_t)&cq->ring, fault);

    if (status != UCS_OK)
        return status;
    return subscribe(adapter->devx->queue_events, &cq->handle, EVENT_CQ_ERROR,
                     (uint64_t)cq->handle.number << 1 | COOKIE_IS_CQ, fault);
}

static int compare_serials(const void *a, const void *b)
{
    uint64_t first = ((const rcx_qp_t *)a)->serial;
    uint64_t second = ((const rcx_qp_t *)b)->serial;

    return (first > second) - (first < second);
}

ucs_status_t rcx_devx_subscribe_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault)
{
    struct rcx_devx_state *devx = adapter->devx;

    pthread_mutex_lock(&adapter->events_lock);
    qp->serial = ++devx->last_serial;
    bool listed = tsearch(qp, &devx->subscribed_qps, compare_serials) != NULL;
    pthread_mutex_unlock(&adapter->events_lock);
    if (!listed)
        return rcx_fail_allocation(fault, "the list of QPs", 4 * sizeof(void *));
    return subscribe(devx->queue_events, &qp->handle, EVENT_LAST_WQE, qp->serial << 1, fault);
}

void rcx_devx_unsubscribe_qp(rcx_adapter_t *adapter, rcx_qp_t *qp)
{
    pthread_mutex_lock(&adapter->events_lock);
    tdelete(qp, &adapter->devx->subscribed_qps, compare_serials);
    pthread_mutex_unlock(&adapter->events_lock);
}

unsigned rcx_devx_take_cq_events(rcx_adapter_t *adapter)
{
    unsigned count = 0;

    for (uint64_t ring; next_event(adapter->devx->completion_events, &ring); count++)
        ((rcx_cq_t *)ring)->events++;
    return count;
}

/* Needs the events lock. */
static void read_queue_events(struct rcx_devx_state *devx)
{
    for (uint64_t cookie; next_event(devx->queue_events, &cookie);) {
        if (cookie & COOKIE_IS_CQ) {
            devx->has_failed_cq = true;
            devx->failed_cq = cookie >> 1;
            continue;
        }
        rcx_qp_t **qp =
            tfind(&(rcx_qp_t){.serial = cookie >> 1}, &devx->subscribed_qps, compare_serials);
        if (qp != NULL)
            (*qp)->last_wqe.reached = true;
    }
}

bool rcx_devx_qp_is_drained(rcx_adapter_t *adapter, rcx_qp_t *qp)
{
    pthread_mutex_lock(&adapter->events_lock);
    if (!qp->last_wqe.reached)
        read_queue_events(adapter->devx);
    bool reached = qp->last_wqe.reached;
    pthread_mutex_unlock(&adapter->events_lock);
    return reached;
}

bool rcx_devx_find_failed_cq(rcx_adapter_t *adapter, uint32_t *number)
{
    read_queue_events(adapter->devx);
    *number = adapter->devx->failed_cq;
    return adapter->devx->has_failed_cq;
}
