/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's access to the process's memory, which ignores page protection. */
#ifndef SIM_NIC_DMA_H
#define SIM_NIC_DMA_H

#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

/*
 * What lies between these two stands for the adapter's own access to a ring or a buffer. That is
 * ordered by doorbells and CQEs, not by the rules of C, so ThreadSanitizer must not judge it.
 */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreReadsBegin(const char *file, int line); /* and writes, in this sanitizer */
void AnnotateIgnoreReadsEnd(const char *file, int line);
#define dma_access_begin() AnnotateIgnoreReadsBegin(__FILE__, __LINE__)
#define dma_access_end()   AnnotateIgnoreReadsEnd(__FILE__, __LINE__)
#else
static inline void dma_access_begin(void) {}
static inline void dma_access_end(void) {}
#endif

/* Reads from a ring, which is resident. */
static inline void dma_read_ring(void *to, const void *ring, size_t size)
{
    dma_access_begin();
    memcpy(to, ring, size);
    dma_access_end();
}

/* What the driver wrote before this value is visible afterwards. */
static inline uint32_t dma_read_dbrec(const __be32 *dbrec)
{
    __be32 value;

    dma_access_begin();
    value = __atomic_load_n(dbrec, __ATOMIC_ACQUIRE);
    dma_access_end();
    return be32toh(value);
}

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

/* Faults a range in. False if some of it is not mapped. */
bool dma_bring_in(uint64_t address, uint64_t length, enum pin_mode mode);

/* Checks and accounts for a range as pinning would. Returns 0 or an errno. */
int dma_pin(uint64_t address, uint64_t length, enum pin_mode mode, uint64_t *pinned);
void dma_unpin(uint64_t pinned);

#endif
