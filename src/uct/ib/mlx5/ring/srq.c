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

static void set_period(rcx_srq_t *srq, uint32_t period)
{
    srq->period = period;
    srq->depth = rcx_min(period - 1, srq->policy.depth);
    __atomic_store_n(&srq->margin, period < srq->memory.count ? period / 2 : 0, __ATOMIC_RELAXED);
}

bool rcx_srq_init(rcx_srq_t *srq, const rcx_srq_memory_t *memory, const rcx_srq_policy_t *policy)
{
    size_t entry_size = rcx_srq_entry_size(memory->strides);

    *srq = (rcx_srq_t){
        .memory = *memory,
        .mask = memory->count - 1,
        .log_entry_size = rcx_log2(entry_size),
        .is_list = policy->topology == RCX_SRQ_LIST && policy->first_period == 0,
        .policy = *policy,
        .order = calloc(memory->count, sizeof(*srq->order)),
        .early = calloc(memory->count, sizeof(*srq->early)),
        .strides = calloc(memory->count, sizeof(*srq->strides)),
    };
    if (srq->order == NULL || srq->early == NULL || srq->strides == NULL) {
        rcx_srq_cleanup(srq);
        return false;
    }

    set_period(srq, rcx_min(policy->first_period ?: memory->count, memory->count));
    srq->missing = srq->period * memory->strides;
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

/* Also for the entries that share its buffer. */
static void set_buffer(rcx_srq_t *srq, uint32_t entry, uint32_t stride, rcx_dma_t buffer)
{
    const struct mlx5_wqe_data_seg pointer = {htobe32(srq->policy.buffer_size), buffer.key,
                                              buffer.address};
    size_t step = (size_t)srq->period << srq->log_entry_size;
    uint8_t *at = (uint8_t *)&rcx_srq_pointers(srq, entry & (srq->period - 1))[stride];

#pragma GCC unroll 8
    for (uint32_t left = srq->memory.count >> rcx_log2(srq->period); left != 0; left--, at += step)
        memcpy(at, &pointer, sizeof(pointer));
}

static bool attach_buffer(rcx_srq_t *srq, rcx_buffer_source_t *source, uint32_t entry,
                          uint32_t stride)
{
    rcx_dma_t buffer;

    if (!source->take(source, &buffer))
        return false;
    set_buffer(srq, entry, stride, buffer);
    srq->missing--;
    return true;
}

static void detach_buffer(rcx_srq_t *srq, uint32_t entry, uint32_t stride)
{
    set_buffer(srq, entry, stride, (rcx_dma_t){0});
    srq->missing++;
}

static void renew_buffer(rcx_srq_t *srq, uint32_t entry, uint32_t stride)
{
    rcx_dma_t buffer;

    if (srq->policy.source->take(srq->policy.source, &buffer))
        set_buffer(srq, entry, stride, buffer);
    else
        detach_buffer(srq, entry, stride);
}

void rcx_srq_replace_buffer(rcx_srq_t *srq, uint32_t counter, uint32_t stride)
{
    if (srq->memory.strides == 1)
        renew_buffer(srq, counter, 0);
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
        renew_buffer(srq, counter, __builtin_ctz(kept));
    *use = (rcx_stride_use_t){0};
    rcx_srq_release(srq, counter);
}

static bool fill_entry(rcx_srq_t *srq, rcx_buffer_source_t *source, uint32_t entry)
{
    struct mlx5_wqe_data_seg *pointers = rcx_srq_pointers(srq, entry);

    for (uint32_t stride = 0; stride < srq->memory.strides; stride++) {
        if (pointers[stride].addr == 0 && !attach_buffer(srq, source, entry, stride))
            return false;
    }
    return true;
}

/* When buffers are short, those of entries later in line must serve the one at `place` first. */
static void strip_entries_after(rcx_srq_t *srq, uint32_t place)
{
    if ((int32_t)(srq->stripped - place) <= 0 || srq->stripped - place > srq->period)
        srq->stripped = place + 1;

    for (; srq->stripped != srq->returned + srq->period; srq->stripped++) {
        uint32_t entry = srq->order[srq->stripped & srq->mask];

        for (uint32_t stride = 0; stride < srq->memory.strides; stride++) {
            uint8_t *buffer = rcx_srq_buffer(srq, entry, stride);

            if (buffer != NULL) {
                srq->policy.source->give_back(srq->policy.source, buffer);
                detach_buffer(srq, entry, stride);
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

    if (srq->overtakers != 0 && srq->policy.topology == RCX_SRQ_LIST && !rcx_srq_is_shallow(srq))
        become_list(srq);

    uint32_t lead = (srq->newest_early - srq->returned) & srq->mask;
    if (srq->overtakers == 0 || !srq->early[srq->newest_early & srq->mask] ||
        lead < (srq->posted - srq->returned) / 2)
        return;
    /* Entries that share a buffer must keep their order. */
    if (rcx_srq_is_shallow(srq))
        rcx_srq_deepen(srq);
    else if (srq->policy.topology == RCX_SRQ_CYCLIC_EMULATED)
        become_list(srq);
}

bool rcx_srq_refill(rcx_srq_t *srq, uint32_t withheld)
{
    collect_overtakers(srq);

    uint32_t goal = srq->returned + srq->depth - withheld;
    uint32_t place = srq->posted;

    for (; (int32_t)(goal - place) > 0; place++) {
        uint32_t entry = srq->order[place & srq->mask];

        if (rcx_unlikely(srq->missing != 0) && !fill_entry(srq, srq->policy.source, entry)) {
            strip_entries_after(srq, place);
            if (!fill_entry(srq, srq->policy.source, entry))
                break;
        }
        link_entry(srq, entry, srq->order[(place + 1) & srq->mask]);
        srq->order[place & srq->mask] = place & srq->mask;
    }
    if (place != srq->posted)
        rcx_srq_publish(srq, place);
    srq->repost_at = srq->overtakers != 0 ? srq->returned : place - srq->depth + srq->policy.batch;
    return (int32_t)(goal - place) <= 0;
}

/* The period that ends with the next entry to post has all that are in use, so it keeps its own. */
static void widen_period(rcx_srq_t *srq, uint32_t period)
{
    uint32_t added = period - srq->period;

    set_period(srq, period);
    for (uint32_t i = 1; i <= added; i++)
        detach_buffer(srq, srq->posted + i, 0);
}

void rcx_srq_deepen(rcx_srq_t *srq)
{
    widen_period(srq, 2 * srq->period);
}

bool rcx_srq_deepen_fully(rcx_srq_t *srq, rcx_buffer_source_t *source)
{
    uint32_t goal = srq->posted + srq->policy.depth - srq->depth;
    uint32_t place = srq->posted;

    widen_period(srq, srq->memory.count);
    while (place != goal && fill_entry(srq, source, place))
        place++;
    rcx_srq_publish(srq, place);
    return place == goal;
}
