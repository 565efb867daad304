/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's access to the process's memory, which ignores page protection. */
#ifndef SIM_NIC_DMA_H
#define SIM_NIC_DMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum dma_direction {
    DMA_READ,
    DMA_WRITE,
};

/* Copies between one buffer and many ranges of memory, with few system calls. */
struct dma {
    enum dma_direction direction;
    struct iovec buffer; /* the part that `ranges` stand for */
    struct iovec ranges[16];
    unsigned num_ranges;
    bool failed;
    bool touched_device_memory;
};

void dma_start(struct dma *dma, enum dma_direction direction, const void *buffer);
void dma_add(struct dma *dma, uint64_t address, size_t length);
/* False if some of the memory was no longer mapped. */
bool dma_finish(struct dma *dma);

/* Whether the processor itself may store to an address. */
bool dma_is_writable(uint64_t address);

enum pin_mode {
    PIN_READ,
    PIN_WRITE,
    PIN_RESIDENT, /* as for writing, and every page is brought in */
};

/* Checks and accounts for a range as pinning would. Returns 0 or an errno. */
int dma_pin(uint64_t address, uint64_t length, enum pin_mode mode, uint64_t *pinned);
void dma_unpin(uint64_t pinned);

#endif
