/* SPDX-License-Identifier: BSD-3-Clause */
/* Write-protects the adapter's pages in this process, so that each store to them faults. */
#ifndef TOOLS_RCX_BENCH_MMIO_H
#define TOOLS_RCX_BENCH_MMIO_H

#include <stdbool.h>
#include <stdint.h>

enum mmio_kind {
    MMIO_NONE,
    MMIO_DOORBELL, /* the first bytes of a send register */
    MMIO_OTHER,    /* the rest of a BlueFlame write, device memory, or the arming of a CQ */
};

/* Finds the writable mappings of verbs devices. False if there is none. */
bool mmio_find(void);

void mmio_watch(void);
void mmio_unwatch(void);

/* These may be called in a signal handler. mmio_close undoes each mmio_open before it. */
enum mmio_kind mmio_classify(uintptr_t address);
void mmio_open(uintptr_t address);
void mmio_close(void);

#endif
