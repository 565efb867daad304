/* SPDX-License-Identifier: BSD-3-Clause */
/* The fatal event goes to stock's memory domain; this finds out what that does not pass on. */
#include "uct/abi/device_watch.h"

#include <errno.h>
#include <ucs/async/async_fwd.h>

#if RCX_UCX_MINOR >= 14

static void on_event(rcx_last_wqe_t *event)
{
    rcx_device_watch_t *watch = rcx_container_of(event, rcx_device_watch_t, event);

    watch->on_death(watch);
}

/* A fatal event makes the domain fire every awaited event, even that of a QP that cannot exist. */
void rcx_device_watch_start(rcx_device_watch_t *watch, const rcx_md_t *md, rcx_uct_worker_t *worker)
{
    static uint32_t impossible_qpn = 1 << 24;

    if (rcx_last_wqe_subscribe(&watch->event, md->device,
                               __atomic_fetch_add(&impossible_qpn, 1, __ATOMIC_RELAXED)) != UCS_OK)
        return;
    watch->event.on_reached = on_event;
    rcx_last_wqe_await(&watch->event, worker);
}

void rcx_device_watch_stop(rcx_device_watch_t *watch)
{
    rcx_last_wqe_unsubscribe(&watch->event);
}

#else

/* UCX 1.13 only logs the event, so its background thread asks the device now and then. */
enum {
    SECONDS_BETWEEN_QUERIES = 2,
    QUERIES_TO_FAIL = 2
};

double ucs_arch_get_clocks_per_sec(void);

static bool answers(struct ibv_context *context)
{
    struct ibv_port_attr attr;
    int error = ibv_query_port(context, 1, &attr);

    return error != EIO && error != ENODEV;
}

static void on_timer(int timer, ucs_event_set_types_t events, void *arg)
{
    rcx_device_watch_t *watch = arg;

    (void)timer;
    (void)events;
    for (int i = 0; i < QUERIES_TO_FAIL; i++) {
        if (answers(watch->context))
            return;
    }
    watch->on_death(watch);
}

void rcx_device_watch_start(rcx_device_watch_t *watch, const rcx_md_t *md, rcx_uct_worker_t *worker)
{
    ucs_time_t interval = (ucs_time_t)(SECONDS_BETWEEN_QUERIES * ucs_arch_get_clocks_per_sec());

    (void)worker;
    watch->context = md->pd->context;
    if (ucs_async_add_timer(UCS_ASYNC_MODE_THREAD_SPINLOCK, interval, on_timer, watch, NULL,
                            &watch->timer) != UCS_OK)
        watch->context = NULL;
}

void rcx_device_watch_stop(rcx_device_watch_t *watch)
{
    if (watch->context != NULL)
        ucs_async_remove_handler(watch->timer, 1);
    watch->context = NULL;
}

#endif
