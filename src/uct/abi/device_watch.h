/* SPDX-License-Identifier: BSD-3-Clause */
/* Notices that the device has died. It then writes no CQE, so nothing else would tell. */
#ifndef RCX_ABI_DEVICE_WATCH_H
#define RCX_ABI_DEVICE_WATCH_H

#include "uct/abi/last_wqe.h"

typedef struct rcx_device_watch {
    void (*on_death)(struct rcx_device_watch *); /* may run in any thread, and more than once */
    struct ibv_context *context;                 /* NULL unless the device must be asked */
    rcx_last_wqe_t event;
    int timer;
    bool has_timer, timer_has_told;
} rcx_device_watch_t;

/* `on_death` must be set. It may need the worker's progress to run. */
void rcx_device_watch_start(rcx_device_watch_t *watch, const rcx_md_t *md,
                            rcx_uct_worker_t *worker);

/* From now on it also runs while the worker sleeps. */
ucs_status_t rcx_device_watch_in_background(rcx_device_watch_t *watch);

void rcx_device_watch_stop(rcx_device_watch_t *watch);

#endif
