/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's access to the process's memory, which ignores page protection. */
#include "sim/nic/dma.h"

#include "sim/base/counters.h"
#include "sim/base/newer_kernel.h"
#include "sim/base/options.h"
#include "sim/base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void dma_start(struct dma *dma, enum dma_direction direction, const void *buffer)
{
    dma->direction = direction;
    dma->buffer = (struct iovec){.iov_base = (void *)buffer};
    dma->num_ranges = 0;
    dma->failed = false;
    dma->touched_device_memory = false;
}

/* Reaches pages that were protected after they were registered, as a GPU's are from the start. */
static bool copy_by_force(const struct dma *dma)
{
    int fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    uint8_t *bytes = dma->buffer.iov_base;
    bool copied = fd >= 0;

    for (unsigned i = 0; copied && i < dma->num_ranges; i++) {
        size_t length = dma->ranges[i].iov_len;

        copied = syscall(dma->direction == DMA_READ ? SYS_pread64 : SYS_pwrite64, fd, bytes, length,
                         dma->ranges[i].iov_base) == (long)length;
        bytes += length;
    }
    if (fd >= 0)
        close(fd);
    return copied;
}

/*
 * The kernel copies, so a stale registration gives an error and not a crash. A process needs no
 * ptrace right over itself. Raw system calls keep sanitizers from taking DMA for a data race.
 */
static void copy_ranges(struct dma *dma)
{
    long call = dma->direction == DMA_READ ? SYS_process_vm_readv : SYS_process_vm_writev;

    if (syscall(call, syscall(SYS_gettid), &dma->buffer, 1UL, dma->ranges,
                (unsigned long)dma->num_ranges, 0UL) != (long)dma->buffer.iov_len &&
        !copy_by_force(dma))
        dma->failed = true;
    dma->buffer = (struct iovec){.iov_base = (char *)dma->buffer.iov_base + dma->buffer.iov_len};
    dma->num_ranges = 0;
}

void dma_add(struct dma *dma, uint64_t address, size_t length)
{
    if (dma->num_ranges == COUNT_OF(dma->ranges))
        copy_ranges(dma);
    dma->ranges[dma->num_ranges++] = (struct iovec){to_pointer(address), length};
    dma->buffer.iov_len += length;
}

bool dma_finish(struct dma *dma)
{
    if (dma->num_ranges)
        copy_ranges(dma);
    return !dma->failed;
}

static bool populate(uint64_t page, uint64_t length, enum pin_mode mode)
{
    /* An empty range fails only where the kernel, older than 5.14, lacks the advice. */
    return syscall(SYS_madvise, page, length,
                   mode == PIN_READ ? MADV_POPULATE_READ : MADV_POPULATE_WRITE) == 0 ||
           syscall(SYS_madvise, page, 0UL, MADV_POPULATE_READ) != 0;
}

bool dma_bring_in(uint64_t address, uint64_t length, enum pin_mode mode)
{
    uint64_t slack = address % getpagesize();

    return populate(address - slack, length + slack, mode);
}

bool dma_is_writable(uint64_t address)
{
    return dma_bring_in(address, 1, PIN_WRITE);
}

int dma_pin(uint64_t address, uint64_t length, enum pin_mode mode, uint64_t *pinned)
{
    uint64_t page_size = getpagesize();
    uint64_t first = address & -page_size;
    uint64_t last = (address + length - 1) & -page_size;
    uint64_t span = last - first + page_size;

    if (!length || address + length < address || !span)
        return EINVAL;
    if (!sim_options.memlock)
        return EPERM;
    if (span > sim_options.memlock ||
        counter_read(COUNTER_pinned_bytes) > sim_options.memlock - span)
        return ENOMEM;
    /* Bringing in all of a data buffer would cost much time, and show nothing. */
    if (msync(to_pointer(first), span, MS_ASYNC) != 0 ||
        !populate(first, mode == PIN_RESIDENT ? span : 1, mode) ||
        (mode != PIN_RESIDENT && !populate(last, 1, mode)))
        return EFAULT;

    *pinned += span;
    counter_add(COUNTER_pinned_bytes, (int64_t)span);
    return 0;
}

void dma_unpin(uint64_t pinned)
{
    counter_add(COUNTER_pinned_bytes, -(int64_t)pinned);
}
