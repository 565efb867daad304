/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The fatal event goes to stock's memory domain. From UCX 1.14, that then fires every awaited
 * event, even one of a QP that cannot exist. Where it passes nothing on, we ask the device.
 */
#include "uct/abi/device_watch.h"

#include <errno.h>

enum {
    TICKS_BETWEEN_QUERIES = 2,
    REMEMBERED_DEVICES = 32,
    QUERIES_TO_FAIL = 2
};

static void on_event(rcx_last_wqe_t *event)
{
    rcx_device_watch_t *watch = rcx_container_of(event, rcx_device_watch_t, event);

    watch->on_death(watch);
}

static bool await_event(rcx_device_watch_t *watch, const rcx_md_t *md, rcx_uct_worker_t *worker)
{
    static uint32_t impossible_qpn = 1 << 24;

    if (!rcx_release.domain_passes_on_death || !md->settings.reads_events ||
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

/* A query is a firmware command, so the workers on one device share its answer. */
static bool ask_device(struct ibv_context *context, uint64_t tick)
{
    static struct answer {
        struct ibv_context *context;
        uint64_t tick;
        bool dead;
    } answers[REMEMBERED_DEVICES];

    for (struct answer *answer = answers; answer < answers + REMEMBERED_DEVICES; answer++) {
        if (answer->tick != tick)
            *answer = (struct answer){context, tick, has_stopped_answering(context)};
        if (answer->context == context)
            return answer->dead;
    }
    return has_stopped_answering(context);
}

bool rcx_device_watch_finds_death(const rcx_device_watch_t *watch, uint64_t tick)
{
    if (watch->context == NULL)
        return rcx_last_wqe_has_fired(&watch->event);
    return tick % TICKS_BETWEEN_QUERIES == 0 && ask_device(watch->context, tick);
}

void rcx_device_watch_start(rcx_device_watch_t *watch, const rcx_md_t *md, rcx_uct_worker_t *worker)
{
    if (!await_event(watch, md, worker))
        watch->context = md->pd->context;
}

void rcx_device_watch_stop(rcx_device_watch_t *watch)
{
    rcx_last_wqe_unsubscribe(&watch->event);
}
