/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds back writes through relaxed keys on their way to memory, as PCI Express may. */
#include "sim/nic/relaxed.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/chance.h"
#include "sim/nic/nic.h"

#include <stdlib.h>
#include <string.h>

/* Long enough for a polling thread to be scheduled and to see the later write alone. */
#define HOLD_NS (5 * NS_PER_MS)

struct held_write {
    LIST_ENTRY(held_write) next;
    unsigned device;
    struct claim claim;
    struct mkey_piece range;
    uint64_t due;
    uint8_t data[];
};

static void land(struct held_write *write)
{
    mkey_write(write->claim, write->range, write->data);
    LIST_REMOVE(write, next);
    free(write);
}

void relaxed_flush(unsigned device)
{
    for (struct held_write *write, *next = LIST_FIRST(&nic.held_writes); (write = next);) {
        next = LIST_NEXT(write, next);
        if (write->device == device)
            land(write);
    }
}

void relaxed_run_timers(void)
{
    for (struct held_write *write, *next = LIST_FIRST(&nic.held_writes); (write = next);) {
        next = LIST_NEXT(write, next);
        if (write->due <= nic.now)
            land(write);
        else
            nic_wake_by(write->due);
    }
}

static bool overlaps_held(struct mkey_piece range)
{
    const struct held_write *write;

    LIST_FOREACH(write, &nic.held_writes, next)
        if (range.address < write->range.address + write->range.length &&
            write->range.address < range.address + range.length)
            return true;
    return false;
}

bool relaxed_write(unsigned device, struct claim claim, struct mkey_piece range,
                   const uint8_t *data)
{
    const struct mkey *mkey = sim_options.reorder ? mkey_find(range.key) : NULL;
    bool is_relaxed = mkey && (mkey->is_relaxed || has_feature(FEATURE_RELAXED_ONLY));
    struct held_write *write;

    /* A write of no bytes never reaches the bus. */
    if (!range.length)
        return true;
    if (!is_relaxed || overlaps_held(range))
        relaxed_flush(device);
    write = is_relaxed && chance(DICE_REORDER, 0.5) ? malloc(sizeof(*write) + range.length) : NULL;
    if (!write) {
        counter_add(COUNTER_writes_reordered, !LIST_EMPTY(&nic.held_writes));
        return mkey_write(claim, range, data);
    }
    *write = (struct held_write){
        .device = device, .claim = claim, .range = range, .due = nic.now + HOLD_NS};
    memcpy(write->data, data, range.length);
    LIST_INSERT_HEAD(&nic.held_writes, write, next);
    count(COUNTER_writes_unflushed);
    nic_wake_by(write->due);
    return true;
}
