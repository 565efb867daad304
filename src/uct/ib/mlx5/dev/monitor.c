/* SPDX-License-Identifier: BSD-3-Clause */
/* Looks once a second, from UCX's event thread, so that progress need not. */
#include "uct/ib/mlx5/dev/monitor.h"

static rcx_breakdown_t breakdown_of(const rcx_monitor_t *monitor)
{
    return __atomic_load_n(&monitor->breakdown, __ATOMIC_ACQUIRE);
}

static bool break_down(rcx_monitor_t *monitor, rcx_breakdown_t cause)
{
    rcx_breakdown_t none = RCX_BREAKDOWN_NONE;

    if (!__atomic_compare_exchange_n(&monitor->breakdown, &none, cause, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        return false;
    monitor->on_breakdown(monitor);
    rcx_wakeup_ring(&monitor->wakeup);
    return true;
}

static void on_death(rcx_device_watch_t *watch)
{
    break_down(rcx_container_of(watch, rcx_monitor_t, watch), RCX_BREAKDOWN_DEVICE);
}

static void look_for_breakdown(rcx_monitor_t *monitor, uint64_t tick)
{
    if (rcx_device_watch_finds_death(&monitor->watch, tick)) {
        break_down(monitor, RCX_BREAKDOWN_DEVICE);
    } else if (rcx_adapter_find_failed_cq(monitor->adapter, &monitor->failed_cq)) {
        /* The memory domain logs a dead device, but knows nothing of our DEVX queues. */
        ucs_error("rcx: %s: CQ 0x%x has overrun or failed; every endpoint of this interface fails",
                  monitor->adapter->port->name, monitor->failed_cq);
        break_down(monitor, RCX_BREAKDOWN_CQ);
    }
}

static void on_tick(rcx_ticker_t *ticker, uint64_t tick)
{
    rcx_monitor_t *monitor = rcx_container_of(ticker, rcx_monitor_t, ticker);

    if (breakdown_of(monitor) == RCX_BREAKDOWN_NONE)
        look_for_breakdown(monitor, tick);
    if (rcx_reporter_needs_progress(&monitor->reporter))
        rcx_wakeup_ring(&monitor->wakeup);
}

static uint64_t activity(rcx_reporter_t *reporter)
{
    return rcx_adapter_activity(rcx_container_of(reporter, rcx_monitor_t, reporter)->adapter);
}

void rcx_monitor_start(rcx_monitor_t *monitor, rcx_uct_iface_t *iface, rcx_adapter_t *adapter,
                       double grace, rcx_on_breakdown_t *on_breakdown)
{
    monitor->adapter = adapter;
    monitor->on_breakdown = on_breakdown;
    monitor->watch.on_death = on_death;
    monitor->ticker.on_tick = on_tick;
    rcx_reporter_open(&monitor->reporter, iface, adapter->port, grace, activity);
    rcx_device_watch_start(&monitor->watch, adapter->md, adapter->worker);

    ucs_status_t status = rcx_ticker_start(&monitor->ticker);
    if (status != UCS_OK)
        ucs_warn("rcx: %s: UCX has no timer (%s), so a failure of the device may go unnoticed",
                 adapter->port->name, ucs_status_string(status));
}

void rcx_monitor_stop(rcx_monitor_t *monitor)
{
    rcx_ticker_stop(&monitor->ticker);
    rcx_device_watch_stop(&monitor->watch);
    rcx_reporter_close(&monitor->reporter);
    rcx_wakeup_close(&monitor->wakeup);
}

ucs_status_t rcx_monitor_check(const rcx_monitor_t *monitor, rcx_fault_t *fault)
{
    switch (breakdown_of(monitor)) {
    case RCX_BREAKDOWN_DEVICE:
        return rcx_fail(
            fault, UCS_ERR_IO_ERROR,
            "the local device has died. Observed: a fatal device event. Likely cause: a "
            "firmware or PCIe error, or a reset of the adapter. Check the kernel log.");
    case RCX_BREAKDOWN_CQ:
        return rcx_fail(
            fault, UCS_ERR_IO_ERROR,
            "a completion queue has overrun or failed. Observed: an error event on CQ "
            "0x%x. Likely cause: a fault in rcx, the adapter or its firmware. Check the "
            "kernel log, and report this line.",
            monitor->failed_cq);
    default:
        return UCS_OK;
    }
}
