/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets strict mode see each of a driver's stores to a UAR or to device memory. */
#ifndef SIM_OS_TRAP_MMIO_H
#define SIM_OS_TRAP_MMIO_H

#include <ucontext.h>

enum mmio_outcome {
    MMIO_NOT_OURS,
    MMIO_DONE,
    MMIO_NEEDS_STEP, /* the thread must run one instruction, and then call mmio_take_step */
};

/* These two take the lock themselves. */
enum mmio_outcome mmio_take_fault(void *address, ucontext_t *thread);
enum mmio_outcome mmio_take_step(ucontext_t *thread);

void mmio_forget_mappings(void);

#endif
