/* SPDX-License-Identifier: BSD-3-Clause */
/* Progress: a poll of the two CQs, compiled once for each vector width, and then the slow part. */
#ifndef RCX_IFACE_PROGRESS_H
#define RCX_IFACE_PROGRESS_H

#include "uct/ib/iface/iface.h"

/* Each sets the interface's `poll` and `poll_send_cq`. */
void rcx_choose_progress_portable(rcx_iface_t *iface);
void rcx_choose_progress_avx2(rcx_iface_t *iface);

unsigned rcx_iface_slow_progress(rcx_iface_t *iface);

/* The progress function of an interface with compressed CQEs. */
unsigned rcx_iface_expand_and_poll(void *arg);

#endif
