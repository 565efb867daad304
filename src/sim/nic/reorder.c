/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets writes through relaxed keys pass each other, as PCI Express may. */
#include "sim/nic/reorder.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/chance.h"

#include <stdlib.h>
#include <string.h>

/* Long enough for a polling thread to be scheduled and to see the later write alone. */
#define HOLD_NS (5 * NS_PER_MS)

struct held_write {
    LIST_ENTRY(held_write) next;
    struct qp *qp;
    struct mkey_piece range;
    uint64_t due;
    uint8_t data[];
};

void reorder_release(struct qp *qp)
{
    struct held_write *next;

    for (struct held_write *write = LIST_FIRST(&nic.held_writes); write && qp->rx.held_writes;
         write = next) {
        next = LIST_NEXT(write, next);
        if (write->qp != qp)
            continue;
        mkey_write((struct claim){qp->pd, IBV_ACCESS_REMOTE_WRITE}, write->range, write->data);
        LIST_REMOVE(write, next);
        free(write);
        qp->rx.held_writes--;
    }
}

static bool overlaps_held(const struct qp *qp, struct mkey_piece range)
{
    const struct held_write *write;

    LIST_FOREACH(write, &nic.held_writes, next)
        if (write->qp == qp && range.address < write->range.address + write->range.length &&
            write->range.address < range.address + range.length)
            return true;
    return false;
}

bool reorder_hold(struct qp *qp, struct mkey_piece range, const uint8_t *data)
{
    const struct mkey *mkey = sim_options.reorder ? mkey_find(range.key) : NULL;
    bool is_relaxed = mkey && mkey->is_relaxed;
    struct held_write *write;

    if (!is_relaxed || overlaps_held(qp, range))
        reorder_release(qp);
    write = is_relaxed && chance(DICE_REORDER, 0.5) ? malloc(sizeof(*write) + range.length) : NULL;
    if (!write) {
        counter_add(COUNTER_writes_reordered, qp->rx.held_writes > 0);
        return false;
    }

    *write = (struct held_write){.qp = qp, .range = range, .due = nic.now + HOLD_NS};
    memcpy(write->data, data, range.length);
    LIST_INSERT_HEAD(&nic.held_writes, write, next);
    qp->rx.held_writes++;
    nic_wake_by(write->due);
    return true;
}

struct qp *reorder_find_overdue(void)
{
    const struct held_write *write;

    LIST_FOREACH(write, &nic.held_writes, next) {
        if (write->due <= nic.now)
            return write->qp;
        nic_wake_by(write->due);
    }
    return NULL;
}
