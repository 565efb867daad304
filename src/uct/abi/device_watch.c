/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The fatal event goes to stock's memory domain. From UCX 1.14, that then fires every awaited
 * event, even one of a QP that cannot exist. Where it passes nothing on, we ask the device.
 */
#include "uct/abi/device_watch.h"

#include <errno.h>
#include <ucs/async/async_fwd.h>

enum {
    SECONDS_BETWEEN_LOOKS = 2,
    QUERIES_TO_FAIL = 2
};

double ucs_get_cpu_clocks_per_sec(void);

static void on_event(rcx_last_wqe_t *event)
{
    rcx_device_watch_t *watch = rcx_container_of(event, rcx_device_watch_t, event);

    watch->on_death(watch);
}

static bool await_event(rcx_device_watch_t *watch, const rcx_md_t *md, rcx_uct_worker_t *worker)
{
    static uint32_t impossible_qpn = 1 << 24;

    if (RCX_UCX_MINOR < 14 || !md->settings.reads_events ||
        rcx_last_wqe_subscribe(&watch->event, md->device,
                               __atomic_fetch_add(&impossible_qpn, 1, __ATOMIC_RELAXED)) != UCS_OK)
        return false;
    watch->event.on_reached = on_event;
    rcx_last_wqe_await(&watch->event, worker);
    return true;
}

/* Which of these the kernel gives for a device that is down depends on its version. */
static bool has_stopped_answering(struct ibv_context *context)
{
    for (int i = 0; i < QUERIES_TO_FAIL; i++) {
        struct ibv_port_attr attr;
        int error = ibv_query_port(context, 1, &attr);

        if (error != EIO && error != ENODEV && error != ENXIO && error != ENOLINK)
            return false;
    }
    return true;
}

static void on_timer(int timer, ucs_event_set_types_t events, void *arg)
{
    rcx_device_watch_t *watch = arg;

    (void)timer;
    (void)events;
    if (watch->timer_has_told)
        return;
    watch->timer_has_told = watch->context != NULL ? has_stopped_answering(watch->context)
                                                   : rcx_last_wqe_has_fired(&watch->event);
    if (watch->timer_has_told)
        watch->on_death(watch);
}

ucs_status_t rcx_device_watch_in_background(rcx_device_watch_t *watch)
{
    ucs_time_t interval = (ucs_time_t)(SECONDS_BETWEEN_LOOKS * ucs_get_cpu_clocks_per_sec());

    if (watch->has_timer)
        return UCS_OK;

    ucs_status_t status = ucs_async_add_timer(UCS_ASYNC_MODE_THREAD_SPINLOCK, interval, on_timer,
                                              watch, NULL, &watch->timer);
    watch->has_timer = status == UCS_OK;
    return status;
}

void rcx_device_watch_start(rcx_device_watch_t *watch, const rcx_md_t *md, rcx_uct_worker_t *worker)
{
    if (await_event(watch, md, worker))
        return;
    watch->context = md->pd->context;
    if (rcx_device_watch_in_background(watch) != UCS_OK)
        ucs_diag("rcx: %s: no timer is left, so a fatal event of the device would go unnoticed",
                 ibv_get_device_name(watch->context->device));
}

void rcx_device_watch_stop(rcx_device_watch_t *watch)
{
    if (watch->has_timer)
        ucs_async_remove_handler(watch->timer, 1);
    watch->has_timer = false;
    rcx_last_wqe_unsubscribe(&watch->event);
}
