/* SPDX-License-Identifier: BSD-3-Clause */
/* Executes atomic operations on memory. */
#include "sim/nic/atomic.h"

#include "sim/base/options.h"
#include "sim/base/util.h"

#include <string.h>

/* The target is an integer of the host's, of either size. */
union operand {
    uint32_t narrow;
    uint64_t wide;
};

static uint64_t apply(const struct atomic_request *request, uint64_t old)
{
    uint64_t mask = request->mask;

    /* No carry leaves a bit of the mask. */
    if (request->is_add)
        return ((old & ~mask) + (request->operand & ~mask)) ^ ((old ^ request->operand) & mask);
    if ((old ^ request->compare) & request->compare_mask)
        return old;
    return (old & ~mask) | (request->operand & mask);
}

/* The processor's own atomics keep the adapters of processes that share memory from racing. */
static uint64_t execute_in_place(void *target, unsigned size, const struct atomic_request *request)
{
    union operand old = {.wide = 0};

    if (size == sizeof(old.narrow)) {
        while (!__atomic_compare_exchange_n((uint32_t *)target, &old.narrow,
                                            (uint32_t)apply(request, old.narrow), false,
                                            __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
            continue;
        return old.narrow;
    }
    while (!__atomic_compare_exchange_n((uint64_t *)target, &old.wide, apply(request, old.wide),
                                        false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        continue;
    return old.wide;
}

bool atomic_execute(uint32_t pd, struct mkey_piece range, const struct atomic_request *request,
                    uint64_t *old)
{
    const struct claim claim = {.pd = pd, .access = IBV_ACCESS_REMOTE_ATOMIC};
    union operand copy = {.wide = 0};
    struct dma dma;
    uintptr_t address;

    dma_start(&dma, DMA_READ, &copy);
    if (!mkey_map(claim, range, &dma))
        return false;
    address = (uintptr_t)dma.ranges[0].iov_base;
    if (dma.num_ranges == 1 && address % range.length == 0 && dma_is_writable(address)) {
        dma_access_begin();
        *old = execute_in_place(dma.ranges[0].iov_base, range.length, request);
        dma_access_end();
        return true;
    }

    if (!dma_finish(&dma))
        return false;
    *old = execute_in_place(&copy, range.length, request);
    return mkey_write(claim, range, &copy);
}

void atomic_encode_result(uint64_t old, unsigned size, uint8_t *bytes)
{
    union operand result;

    if (size == sizeof(result.narrow))
        result.narrow = htobe32(old);
    else
        result.wide = htobe64(old);
    memcpy(bytes, &result, size);
}

void atomic_order_for_buffer(uint8_t *bytes, unsigned size)
{
    uint64_t result;

    /* Only the 8-byte form can be switched to the host's order. */
    if (size != sizeof(result) || !has_feature(FEATURE_HOST_ORDER_ATOMICS))
        return;
    memcpy(&result, bytes, size);
    result = be64toh(result);
    memcpy(bytes, &result, size);
}
