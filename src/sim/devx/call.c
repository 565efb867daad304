/* SPDX-License-Identifier: BSD-3-Clause */
/* One command to the firmware, and what it may ask of the kernel. */
#include "sim/devx/call.h"

#include "sim/base/util.h"
#include "sim/strict/finding.h"

#include <errno.h>
#include <inttypes.h>

static uint8_t *locate(const struct span *umem, struct umem_range range, unsigned alignment)
{
    if (!umem || range.offset > umem->length || range.length > umem->length - range.offset ||
        (umem->start + range.offset) % alignment)
        return NULL;
    return to_pointer(umem->start + range.offset);
}

uint8_t *devx_use_ring(struct firmware_call *call, struct umem_range range)
{
    const struct span *umem = call->use->umem(call, range.id);
    uint8_t *ring = locate(umem, range, WQEBB_SIZE);

    /* Whether it works then depends on how the pages happen to lie in physical memory. */
    if (ring && range.offset && umem->has_any_page_size)
        strict_violation("ring at offset %" PRIu64 " of a umem with no limit on its page size",
                         range.offset);
    return ring && (umem->is_writable || !range.is_written) ? ring : NULL;
}

uint8_t *devx_use_dbrec(struct firmware_call *call, uint32_t id, uint64_t offset)
{
    return locate(call->use->umem(call, id),
                  (struct umem_range){id, offset, 2 * sizeof(__be32), false}, sizeof(__be32));
}

enum prm_status devx_status(int error)
{
    if (error == ENOMEM)
        return STATUS_LIMIT_EXCEEDED;
    return error ? STATUS_BAD_PARAMETER : STATUS_OK;
}
