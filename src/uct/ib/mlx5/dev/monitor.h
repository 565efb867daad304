/* SPDX-License-Identifier: BSD-3-Clause */
/* Watches an interface for the failures that no CQE reports, and wakes its worker for them. */
#ifndef RCX_DEV_MONITOR_H
#define RCX_DEV_MONITOR_H

#include "uct/abi/device_watch.h"
#include "uct/abi/ticker.h"
#include "uct/ib/base/report.h"
#include "uct/ib/base/wakeup.h"
#include "uct/ib/mlx5/dev/adapter.h"

/* After either, the interface completes nothing more. */
typedef enum {
    RCX_BREAKDOWN_NONE,
    RCX_BREAKDOWN_DEVICE,
    RCX_BREAKDOWN_CQ
} rcx_breakdown_t;

typedef struct rcx_monitor rcx_monitor_t;

/* Called once, in any thread. It must only arrange for progress to fail the endpoints. */
typedef void rcx_on_breakdown_t(rcx_monitor_t *);

struct rcx_monitor {
    rcx_adapter_t *adapter;
    rcx_on_breakdown_t *on_breakdown;
    rcx_breakdown_t breakdown;
    uint32_t failed_cq;
    rcx_device_watch_t watch;
    rcx_ticker_t ticker;
    rcx_reporter_t reporter;
    rcx_wakeup_t wakeup; /* the interface opens it on demand */
};

/* `monitor` must be all zero, and the adapter open until it stops. `grace` is FAILURE_GRACE. */
void rcx_monitor_start(rcx_monitor_t *monitor, rcx_uct_iface_t *iface, rcx_adapter_t *adapter,
                       double grace, rcx_on_breakdown_t *on_breakdown);
void rcx_monitor_stop(rcx_monitor_t *monitor);

/* Fails, with the diagnosis, once the interface has broken down. For any thread. */
ucs_status_t rcx_monitor_check(const rcx_monitor_t *monitor, rcx_fault_t *fault);

#endif
