/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a queue of callbacks. libucs has that inline, for entries of its own version's size. */
#ifndef RCX_ABI_CALLBACKS_H
#define RCX_ABI_CALLBACKS_H

#include "uct/abi/release.h"

#include <ucs/datastruct/callbackq.h>

/* A queue starts with its entries, and a worker with its queue. */
static inline __attribute__((always_inline)) unsigned rcx_run_callbacks(ucs_callbackq_t *queue)
{
    typedef struct {
        ucs_callback_t call;
        void *arg;
    } entry_t;
    unsigned count = 0;

    for (const entry_t *entry = (const entry_t *)queue; entry->call != NULL;
         entry = (const entry_t *)((const char *)entry + rcx_release.layout.callback))
        count += entry->call(entry->arg);
    return count;
}

#endif
