/* SPDX-License-Identifier: BSD-3-Clause */
/* Notices that the device has died. It then writes no CQE, so nothing else would tell. */
#ifndef RCX_ABI_DEVICE_WATCH_H
#define RCX_ABI_DEVICE_WATCH_H

#include "uct/abi/last_wqe.h"

typedef struct rcx_device_watch {
    void (*on_death)(struct rcx_device_watch *);
    struct ibv_context *context; /* NULL unless the device must be asked */
    rcx_last_wqe_t event;
} rcx_device_watch_t;

/* `on_death` must be set. The worker's progress calls it, where UCX passes the event on. */
void rcx_device_watch_start(rcx_device_watch_t *watch, const rcx_md_t *md,
                            rcx_uct_worker_t *worker);

/* Works everywhere, and while the worker sleeps. For a ticker alone, with the tick's number. */
bool rcx_device_watch_finds_death(const rcx_device_watch_t *watch, uint64_t tick);

void rcx_device_watch_stop(rcx_device_watch_t *watch);

#endif
