/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive ring's loops: linking entries, collecting stragglers and finding buffers. */
#include "uct/ib/mlx5/ring/srq.h"

#include <stdlib.h>

static void link_entry(rcx_srq_t *srq, uint32_t entry, uint32_t next)
{
    struct mlx5_wqe_srq_next_seg *head =
        (struct mlx5_wqe_srq_next_seg *)rcx_srq_pointers(srq, entry) - 1;

    head->next_wqe_index = htobe16(next & srq->mask);
}

bool rcx_srq_init(rcx_srq_t *srq, const rcx_srq_memory_t *memory, const rcx_srq_policy_t *policy)
{
    size_t entry_size = rcx_srq_entry_size(memory->strides);

    *srq = (rcx_srq_t){
        .memory = *memory,
        .mask = memory->count - 1,
        .log_entry_size = rcx_log2(entry_size),
        .missing = memory->count * memory->strides,
        .is_list = policy->topology == RCX_SRQ_LIST,
        .policy = *policy,
        .order = calloc(memory->count, sizeof(*srq->order)),
        .early = calloc(memory->count, sizeof(*srq->early)),
        .strides = calloc(memory->count, sizeof(*srq->strides)),
    };
    if (srq->order == NULL || srq->early == NULL || srq->strides == NULL) {
        rcx_srq_cleanup(srq);
        return false;
    }

    memset(memory->entries, 0, memory->count * entry_size);
    for (uint32_t entry = 0; entry < memory->count; entry++) {
        srq->order[entry] = entry;
        link_entry(srq, entry, entry + 1);
        for (uint32_t stride = 0; stride < memory->strides; stride++)
            rcx_srq_pointers(srq, entry)[stride].byte_count = htobe32(policy->buffer_size);
    }
    return true;
}

void rcx_srq_cleanup(rcx_srq_t *srq)
{
    free(srq->order);
    free(srq->early);
    free(srq->strides);
    *srq = (rcx_srq_t){0};
}

static bool attach_buffer(rcx_srq_t *srq, struct mlx5_wqe_data_seg *pointer)
{
    rcx_dma_t buffer;

    if (!srq->policy.source->take(srq->policy.source, &buffer))
        return false;
    pointer->lkey = buffer.key;
    pointer->addr = buffer.address;
    srq->missing--;
    return true;
}

static void detach_buffer(rcx_srq_t *srq, struct mlx5_wqe_data_seg *pointer)
{
    pointer->addr = 0;
    srq->missing++;
}

static void renew_buffer(rcx_srq_t *srq, struct mlx5_wqe_data_seg *pointer)
{
    detach_buffer(srq, pointer);
    attach_buffer(srq, pointer);
}

void rcx_srq_replace_buffer(rcx_srq_t *srq, uint32_t counter, uint32_t stride)
{
    if (srq->memory.strides == 1)
        renew_buffer(srq, rcx_srq_pointers(srq, counter));
    else
        srq->strides[counter & srq->mask].kept |= 1U << stride;
}

void rcx_srq_release_strides(rcx_srq_t *srq, uint32_t counter, uint32_t strides)
{
    rcx_stride_use_t *use = &srq->strides[counter & srq->mask];

    if (use->taken + strides < srq->memory.strides) {
        use->taken += strides;
        return;
    }
    for (unsigned kept = use->kept; kept != 0; kept &= kept - 1)
        renew_buffer(srq, &rcx_srq_pointers(srq, counter)[__builtin_ctz(kept)]);
    *use = (rcx_stride_use_t){0};
    rcx_srq_release(srq, counter);
}

static bool fill_entry(rcx_srq_t *srq, uint32_t entry)
{
    struct mlx5_wqe_data_seg *pointers = rcx_srq_pointers(srq, entry);

    for (uint32_t stride = 0; stride < srq->memory.strides; stride++) {
        if (pointers[stride].addr == 0 && !attach_buffer(srq, &pointers[stride]))
            return false;
    }
    return true;
}

/* When buffers are short, those of entries later in line must serve the one at `place` first. */
static void strip_entries_after(rcx_srq_t *srq, uint32_t place)
{
    if ((int32_t)(srq->stripped - place) <= 0 || srq->stripped - place > srq->memory.count)
        srq->stripped = place + 1;

    for (; srq->stripped != srq->returned + srq->memory.count; srq->stripped++) {
        uint32_t entry = srq->order[srq->stripped & srq->mask];

        for (uint32_t stride = 0; stride < srq->memory.strides; stride++) {
            uint8_t *buffer = rcx_srq_buffer(srq, entry, stride);

            if (buffer != NULL) {
                srq->policy.source->give_back(srq->policy.source, buffer);
                detach_buffer(srq, &rcx_srq_pointers(srq, entry)[stride]);
            }
        }
    }
}

static void become_list(rcx_srq_t *srq)
{
    for (uint32_t place = srq->returned; place != srq->posted; place++) {
        uint32_t entry = place & srq->mask;

        if (srq->early[entry])
            srq->order[srq->returned++ & srq->mask] = entry;
        srq->early[entry] = false;
    }
    srq->overtakers = 0;
    srq->is_list = true;
}

static void collect_overtakers(rcx_srq_t *srq)
{
    for (; srq->early[srq->returned & srq->mask]; srq->returned++) {
        srq->early[srq->returned & srq->mask] = false;
        srq->overtakers--;
    }

    uint32_t lead = (srq->newest_early - srq->returned) & srq->mask;
    if (srq->overtakers != 0 && srq->policy.topology == RCX_SRQ_CYCLIC_EMULATED &&
        srq->early[srq->newest_early & srq->mask] && lead >= (srq->posted - srq->returned) / 2)
        become_list(srq);
}

bool rcx_srq_refill(rcx_srq_t *srq, uint32_t withheld)
{
    collect_overtakers(srq);

    uint32_t goal = srq->returned + srq->policy.depth - withheld;
    uint32_t place = srq->posted;

    for (; (int32_t)(goal - place) > 0; place++) {
        uint32_t entry = srq->order[place & srq->mask];

        if (rcx_unlikely(srq->missing != 0) && !fill_entry(srq, entry)) {
            strip_entries_after(srq, place);
            if (!fill_entry(srq, entry))
                break;
        }
        link_entry(srq, entry, srq->order[(place + 1) & srq->mask]);
        srq->order[place & srq->mask] = place & srq->mask;
    }
    if (place != srq->posted)
        rcx_srq_publish(srq, place);
    return (int32_t)(goal - place) <= 0;
}
