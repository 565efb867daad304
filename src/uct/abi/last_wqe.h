/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The last-WQE event of a verbs QP. Stock's memory domain reads the context's asynchronous events,
 * so we ask it to pass that one on.
 */
#ifndef RCX_ABI_LAST_WQE_H
#define RCX_ABI_LAST_WQE_H

#include "uct/abi/md.h"

typedef struct rcx_last_wqe {
    /* Stock's wait context, at its largest. */
    ucs_callback_t callback;
    ucs_callbackq_t *queue;
    int callback_id;
    ucs_list_link_t link;

    rcx_stock_device_t *device; /* NULL unless subscribed */
    uint32_t qpn;
    bool reached; /* for DEVX, whose events take another way */
    void (*on_reached)(struct rcx_last_wqe *);
} rcx_last_wqe_t;

/* Must precede the QP's first chance to fail. */
ucs_status_t rcx_last_wqe_subscribe(rcx_last_wqe_t *event, rcx_stock_device_t *device,
                                    uint32_t qpn);

/* Has the worker's progress call `on_reached`, also if the event has come. It must come once. */
void rcx_last_wqe_await(rcx_last_wqe_t *event, rcx_uct_worker_t *worker);

/* Whether the event has come, for one that is not awaited. */
bool rcx_last_wqe_poll(rcx_last_wqe_t *event);

/* Whether an awaited event has come, though progress may not have run since. For any thread. */
static inline bool rcx_last_wqe_has_fired(const rcx_last_wqe_t *event)
{
    return __atomic_load_n(&event->callback_id, __ATOMIC_ACQUIRE) != UCS_CALLBACKQ_ID_NULL;
}

void rcx_last_wqe_unsubscribe(rcx_last_wqe_t *event);

#endif
