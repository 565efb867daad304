/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys as stock's memory domain hands them out. */
#ifndef RCX_ABI_KEYS_H
#define RCX_ABI_KEYS_H

#include "uct/abi/ucx.h"

#define RCX_NO_KEY UINT32_MAX

/* Where a request lands in the peer's memory. */
typedef struct {
    uint64_t address;
    uint32_t key;
} rcx_remote_t;

/* A memory handle starts with its local key, which on mlx5 is also its remote key. */
RCX_INLINE uint32_t rcx_key_of(uct_mem_h memh)
{
    return *(const uint32_t *)memh;
}

RCX_INLINE rcx_remote_t rcx_remote_direct(uint64_t address, uct_rkey_t rkey)
{
    return (rcx_remote_t){address, (uint32_t)rkey};
}

/*
 * The upper half of an rkey may hold a second, strictly ordered mapping, shifted by `offset`.
 * Without DEVX, stock repeats the direct key there, unshifted, whatever offset it publishes.
 */
RCX_INLINE rcx_remote_t rcx_remote_ordered(uint64_t address, uct_rkey_t rkey, uint32_t offset)
{
    uint32_t ordered = rkey >> 32;

    __asm__("" : "+r"(ordered)); /* these two keep it to branches and to few registers */
    if (ordered == RCX_NO_KEY || ordered == (uint32_t)rkey)
        return rcx_remote_direct(address, rkey);
    __asm__ volatile("" : "+r"(address));
    return (rcx_remote_t){address + offset, ordered};
}

/* From the two parts that an address has of it. */
RCX_INLINE uint32_t rcx_flush_key(const uint8_t upper_half[2], uint8_t atomic_id)
{
    return (uint32_t)upper_half[1] << 24 | upper_half[0] << 16 | atomic_id << 8;
}

/* The packed and the unpacked form are the same word. */
RCX_INLINE uct_rkey_t rcx_rkey_from_direct(uint32_t key)
{
    return (uct_rkey_t)RCX_NO_KEY << 32 | key;
}

#endif
