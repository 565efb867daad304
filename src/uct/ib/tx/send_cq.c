/* SPDX-License-Identifier: BSD-3-Clause */
/* Sizes the send CQs and shares out their entries. */
#include "uct/ib/tx/send_cq.h"

#include <stdlib.h>

/* Each CQ is so many times the one before, so that progress has few to poll. */
enum {
    GROWTH = 4,
    LARGEST_ADDED = 1 << 18
};

static ucs_status_t create(rcx_adapter_t *adapter, rcx_send_cq_t *cq, const rcx_cq_spec_t *spec,
                           uint32_t spare_share, rcx_fault_t *fault)
{
    /* Entries are given back during a burst, before the adapter hears that they are free. */
    uint32_t usable = spec->count - spec->burst - 1;

    cq->free_reservations = (usable - usable / spare_share) / cq->reservation;
    cq->spare = (int32_t)(usable - cq->free_reservations * cq->reservation);
    cq->plenty = cq->spare / 2;
    return rcx_adapter_create_cq(adapter, &cq->queue, spec, fault);
}

ucs_status_t rcx_send_cq_create(rcx_adapter_t *adapter, rcx_send_cq_t *cq,
                                const rcx_cq_spec_t *spec, uint8_t scatter, unsigned max_bbs,
                                rcx_fault_t *fault)
{
    *cq =
        (rcx_send_cq_t){.reservation = RCX_RESERVED_SIGNAL_INTERVAL + max_bbs, .scatter = scatter};
    return create(adapter, cq, spec, 2, fault);
}

void rcx_send_cq_destroy_all(rcx_adapter_t *adapter, rcx_send_cq_t *first)
{
    while (first->next != NULL) {
        rcx_send_cq_t *added = first->next;

        first->next = added->next;
        rcx_adapter_destroy_cq(adapter, &added->queue);
        free(added);
    }
    rcx_adapter_destroy_cq(adapter, &first->queue);
}

rcx_send_cq_t *rcx_send_cq_find_room(rcx_send_cq_t *first)
{
    rcx_send_cq_t *cq = first;

    while (cq != NULL && cq->free_reservations == 0)
        cq = cq->next;
    return cq;
}

/* These CQs are a part of what a queue costs, so they have small entries and little to spare. */
ucs_status_t rcx_send_cq_add(rcx_adapter_t *adapter, rcx_send_cq_t *first, rcx_send_cq_t **added,
                             rcx_fault_t *fault)
{
    rcx_send_cq_t *last = first;

    while (last->next != NULL)
        last = last->next;

    const rcx_cq_t *model = &last->queue.ring;
    uint32_t largest = rcx_min(LARGEST_ADDED, 1U << rcx_log2(adapter->caps->max_cq_entries));
    rcx_cq_spec_t spec = {
        .count = rcx_min((uint64_t)model->memory.count * GROWTH, largest),
        .entry_size = sizeof(rcx_cqe_t),
        .compressed = model->memory.compressed && (adapter->caps->compressed_sizes & 64),
        .burst = model->burst_bytes / model->stride,
    };
    rcx_send_cq_t *cq = calloc(1, sizeof(*cq));

    if (cq == NULL)
        return rcx_fail_allocation(fault, "a send CQ", sizeof(*cq));
    cq->reservation = last->reservation;
    cq->scatter = rcx_min(last->scatter, 32);

    ucs_status_t status = create(adapter, cq, &spec, 8, fault);
    if (status != UCS_OK) {
        rcx_adapter_destroy_cq(adapter, &cq->queue);
        free(cq);
        return status;
    }
    __atomic_store_n(&last->next, cq, __ATOMIC_RELEASE);
    *added = cq;
    return UCS_OK;
}
