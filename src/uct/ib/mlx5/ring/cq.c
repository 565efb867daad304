/* SPDX-License-Identifier: BSD-3-Clause */
/* A completion ring's set-up, arming and decompression. */
#include "uct/ib/mlx5/ring/cq.h"

#include <string.h>

enum {
    FORMAT_COMPRESSED = 0xc,
    MINI_CQES_PER_ENTRY = 7,
    ARM_REGISTER = 0x20
};

/* What differs between a compressed CQE and the one before it. */
typedef struct {
    __be16 counter; /* of a send; receives count up by themselves */
    uint8_t send_opcode;
    uint8_t reserved;
    __be32 length;
} mini_cqe_t;

rcx_cqe_t rcx_cq_stand_ins[2] = {{.op_own = MLX5_CQE_INVALID << 4},
                                 {.op_own = MLX5_CQE_INVALID << 4 | MLX5_CQE_OWNER_MASK}};

static rcx_cqe_t *entry_at(const rcx_cq_memory_t *memory, uint8_t *entries, uint32_t index)
{
    size_t place = index & (memory->count - 1);

    return (rcx_cqe_t *)(entries + (place + 1) * memory->entry_size) - 1;
}

/* Makes every entry look like the lap before the first. */
static void disown(const rcx_cq_memory_t *memory, uint8_t *entries)
{
    for (uint32_t i = 0; i < memory->count; i++) {
        entry_at(memory, entries, i)->signature = 0xff;
        entry_at(memory, entries, i)->op_own = MLX5_CQE_INVALID << 4 | MLX5_CQE_OWNER_MASK;
    }
}

void rcx_cq_init(rcx_cq_t *cq, const rcx_cq_memory_t *memory, uint8_t *plain, unsigned burst)
{
    uint8_t *entries = plain != NULL ? plain : memory->entries;
    rcx_cqe_t *first = entry_at(memory, entries, 0);

    disown(memory, memory->entries);
    if (plain != NULL)
        disown(memory, plain);
    *cq = (rcx_cq_t){
        .next = first,
        .log_stride = rcx_log2(memory->entry_size),
        .stride = memory->entry_size,
        .burst_bytes = (size_t)burst * memory->entry_size,
        .first = first,
        .end = (rcx_cqe_t *)((uintptr_t)first + (size_t)memory->count * memory->entry_size),
        .memory = *memory,
    };
    rcx_cq_enter_lap(cq, 0);
}

static uint8_t lap_of(const rcx_cq_t *cq, uint32_t index)
{
    return index >> rcx_log2(cq->memory.count);
}

static rcx_cqe_t *plain_at(const rcx_cq_t *cq, uint32_t index)
{
    return (rcx_cqe_t *)((uint8_t *)cq->first + (index & (cq->memory.count - 1)) * cq->stride);
}

uint32_t rcx_cq_taken(const rcx_cq_t *cq)
{
    if (!rcx_cq_is_in_burst(cq))
        return rcx_cq_index_of(cq, cq->next);
    return rcx_cq_index_of(cq, cq->resume != NULL ? cq->resume : rcx_cq_after(cq, cq->current));
}

uint32_t rcx_cq_held(const rcx_cq_t *cq)
{
    return (rcx_cq_taken(cq) - be32toh(cq->memory.dbrec[0])) & 0xffffff;
}

bool rcx_cq_has_more(const rcx_cq_t *cq)
{
    uint32_t index = rcx_cq_taken(cq);

    return rcx_cqe_state_is_ready(rcx_cqe_state(plain_at(cq, index), lap_of(cq, index) & 1));
}

rcx_cqe_t *rcx_cq_take_nested(rcx_cq_t *cq)
{
    uint32_t index = rcx_cq_taken(cq);
    rcx_cqe_t *cqe = plain_at(cq, index);
    bool ready = rcx_cq_has_more(cq);

    rcx_cq_enter_lap(cq, index & ~(cq->memory.count - 1));
    cq->next = cq->stand_in;
    cq->limit = NULL;
    cq->resume = ready ? rcx_cq_after(cq, cqe) : cqe;
    rcx_order_owner_before_cqe();
    return ready ? cqe : NULL;
}

static void expand_one(rcx_cq_t *cq, const mini_cqe_t *mini)
{
    uint32_t index = cq->expanded++;
    rcx_cqe_t *cqe = plain_at(cq, index);

    *cqe = *plain_at(cq, index - 1);
    cqe->byte_cnt = mini->length;
    cqe->wqe_counter =
        rcx_cqe_opcode(cqe) == MLX5_CQE_REQ ? mini->counter : htobe16(rcx_cqe_counter(cqe) + 1);
    cqe->op_own = (cqe->op_own & ~(FORMAT_COMPRESSED | 1)) | (lap_of(cq, index) & 1);
    /* The adapter skipped this entry; left alone, it would look fresh 256 laps from now. */
    entry_at(&cq->memory, cq->memory.entries, index)->signature = lap_of(cq, index);
}

void rcx_cq_expand(rcx_cq_t *cq)
{
    for (;;) {
        const rcx_cqe_t *entry = entry_at(&cq->memory, cq->memory.entries, cq->expanded);
        uint8_t lap = lap_of(cq, cq->expanded);

        /* A compressed ring marks its entries with the lap's number, not only with its parity. */
        if (*(const volatile uint8_t *)&entry->signature != lap)
            return;
        rcx_order_owner_before_cqe();

        if ((entry->op_own & FORMAT_COMPRESSED) == FORMAT_COMPRESSED) {
            unsigned count = rcx_min(rcx_cqe_opcode(entry) + 1, MINI_CQES_PER_ENTRY);

            for (unsigned i = 0; i < count; i++)
                expand_one(cq, (const mini_cqe_t *)entry + i);
        } else {
            rcx_cqe_t *cqe = plain_at(cq, cq->expanded++);
            size_t before = cq->stride - sizeof(*cqe);

            memcpy((uint8_t *)cqe - before, (const uint8_t *)entry - before, cq->stride);
            cqe->op_own = (cqe->op_own & ~1) | (lap & 1);
        }
    }
}

void rcx_cq_arm(rcx_cq_t *cq, bool solicited_only)
{
    uint32_t request = (cq->events & 3) << 28 | (rcx_cq_taken(cq) & 0xffffff) |
                       (solicited_only ? MLX5_CQ_DB_REQ_NOT_SOL : MLX5_CQ_DB_REQ_NOT);

    cq->memory.dbrec[1] = htobe32(request);
    rcx_order_record_before_mmio();
    *(volatile __be64 *)(cq->memory.uar_page + ARM_REGISTER) =
        htobe64((uint64_t)request << 32 | cq->memory.number);
    rcx_flush_mmio();
}
