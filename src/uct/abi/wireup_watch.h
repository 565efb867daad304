/* SPDX-License-Identifier: BSD-3-Clause */
/* UCP sets up connections over stock's UD. If that fails, rcx would otherwise never know. */
#ifndef RCX_ABI_WIREUP_WATCH_H
#define RCX_ABI_WIREUP_WATCH_H

#include "uct/abi/handler.h"

typedef struct {
    const rcx_uct_worker_t *worker;
    char port_name[UCT_DEVICE_NAME_MAX];
    rcx_handler_t handler; /* the program's */
} rcx_wireup_iface_t;

/* It must call the program's handler, and return its answer. */
typedef ucs_status_t rcx_on_wireup_failure_t(const rcx_wireup_iface_t *, uct_ep_h, ucs_status_t);

/* Puts `on_failure` in front of the error handler of each UD interface that is opened later. */
void rcx_wireup_watch_install(rcx_on_wireup_failure_t *on_failure);

#endif
