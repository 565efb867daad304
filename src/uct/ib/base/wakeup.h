/* SPDX-License-Identifier: BSD-3-Clause */
/* A descriptor to sleep on: readable when an event channel is, or once any thread has rung it. */
#ifndef RCX_BASE_WAKEUP_H
#define RCX_BASE_WAKEUP_H

#include "uct/ib/base/fault.h"

/* All zero until it is opened. */
typedef struct {
    bool is_open, rung;
    int fd, bell;
} rcx_wakeup_t;

ucs_status_t rcx_wakeup_open(rcx_wakeup_t *wakeup, int channel, rcx_fault_t *fault);

/* These do nothing unless it is open. */
void rcx_wakeup_close(rcx_wakeup_t *wakeup);
void rcx_wakeup_ring(rcx_wakeup_t *wakeup);
void rcx_wakeup_silence(rcx_wakeup_t *wakeup);

#endif
