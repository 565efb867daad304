/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes the rings and doorbell records that verbs commands name by address. */
#ifndef SIM_UVERBS_VERBS_RING_H
#define SIM_UVERBS_VERBS_RING_H

#include "sim/base/util.h"
#include "sim/uverbs/object.h"

#include <errno.h>

#define RECORD_SIZE 8

static inline int pin_ring(struct object *object, uint64_t ring, size_t size)
{
    return ring % RING_BLOCK ? EINVAL : dma_pin(ring, size, PIN_RESIDENT, &object->pinned);
}

/* Many records share a page, which the kernel pins once; so this one is not accounted for. */
static inline int check_record(uint64_t record)
{
    if (record % RECORD_SIZE)
        return EINVAL;
    return dma_is_writable(record) ? 0 : EFAULT;
}

#endif
