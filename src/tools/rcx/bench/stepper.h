/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts what one call executes in the calling thread, by trapping after each instruction. */
#ifndef TOOLS_RCX_BENCH_STEPPER_H
#define TOOLS_RCX_BENCH_STEPPER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TALLY_SITES = 1 << 14,
};

/* An instruction's address, and how often it ran. */
struct site {
    const uint8_t *address;
    uint64_t count;
};

struct tally {
    uint64_t instructions;
    uint64_t fences; /* with the locked instructions */
    uint64_t locked;
    uint64_t doorbells;
    uint64_t mmio_bytes;
    bool mmio_unknown; /* a store to the adapter could not be decoded */

    /* In the order of their first execution. Sites beyond the capacity are counted, not listed. */
    size_t site_count;
    struct site sites[TALLY_SITES];
    uint16_t site_index[2 * TALLY_SITES]; /* a hash table of positions in `sites`, plus one */
};

/*
 * Takes over SIGTRAP and SIGSEGV until stepper_stop. False on a processor that cannot step, and
 * if something else in the process steps already.
 */
bool stepper_start(void);
void stepper_stop(void);

/*
 * Adds the next call of the function at `entry` to a tally, from its first instruction to its
 * return. A repeated string instruction counts once. Stores to the adapter are seen while
 * mmio_watch is in force.
 */
void stepper_arm(struct tally *tally, uintptr_t entry);

#endif
