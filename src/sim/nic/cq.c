/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: writing, compressing and delaying CQEs, and raising events. */
#include "sim/nic/cq.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/dma.h"
#include "sim/nic/hooks.h"
#include "sim/nic/relaxed.h"
#include "sim/nic/uar.h"

#include <stdlib.h>
#include <string.h>

#define INDEX_MASK        0xffffffU
#define DBREC_CONSUMED    0
#define DBREC_ARMING      1
#define FORMAT_MASK       0xc
#define FORMAT_COMPRESSED 0xc
#define MAX_MINI_CQES     7

/*
 * Several CQs share one arming register, so a store to it may be overwritten before it is seen.
 * The dbrecs tell which were meant. This value, which no driver writes, marks one as taken.
 */
#define ARMING_TAKEN 0xffffffffU

struct mini_cqe {
    __be16 wqe_counter;
    uint8_t opcode;
    uint8_t reserved;
    __be32 byte_count;
};

struct delayed_completion {
    TAILQ_ENTRY(delayed_completion) next;
    uint64_t due;
    struct cq *cq;
    struct completion completion;
};

void cq_start(struct cq *cq)
{
    cq->fired_sequence = -1;
    STAILQ_INIT(&cq->withheld);
    cq->dbrec[DBREC_ARMING] = ARMING_TAKEN;
    TAILQ_INSERT_TAIL(&nic.cqs, cq, in_nic);
    LIST_INSERT_HEAD(&cq->uar->cqs, cq, in_uar);
    count(COUNTER_live_cqs);
}

void cq_stop(struct cq *cq)
{
    cq_release_delayed(NEVER);
    cq_finish_round();
    STRICT_HOOK(flush_cqes, cq);
    TAILQ_REMOVE(&nic.cqs, cq, in_nic);
    LIST_REMOVE(cq, in_uar);
    counter_add(COUNTER_live_cqs, -1);
}

static uint32_t index_distance(uint32_t later, uint32_t earlier)
{
    return (later - earlier) & INDEX_MASK;
}

static void raise_event_if_due(struct cq *cq)
{
    uint32_t unseen = index_distance(cq->produced, cq->armed_index);

    if (cq->arming == CQ_UNARMED || !unseen ||
        (cq->arming == CQ_ARMED_SOLICITED &&
         index_distance(cq->produced, cq->solicited_end) >= unseen))
        return;
    cq->arming = CQ_UNARMED;
    cq->fired_sequence = cq->armed_sequence;
    count(COUNTER_cq_events);
    cq->listener->notify(cq->listener, EVENT_COMPLETION);
}

void cq_take_arming(struct cq *cq)
{
    uint32_t request;
    int sequence;

    dma_access_begin();
    request =
        be32toh(__atomic_exchange_n(&cq->dbrec[DBREC_ARMING], ARMING_TAKEN, __ATOMIC_ACQUIRE));
    dma_access_end();
    sequence = (int)(request >> 28 & 3);
    if (request == ARMING_TAKEN)
        return;
    count(COUNTER_cq_arms);
    /* A driver that has not yet heard of the last event gets no second one. */
    if (sequence == cq->fired_sequence)
        return;
    if (cq->arming != CQ_ARMED)
        cq->arming = request & MLX5_CQ_DB_REQ_NOT_SOL ? CQ_ARMED_SOLICITED : CQ_ARMED;
    cq->armed_sequence = sequence;
    cq->armed_index = request & INDEX_MASK;
    raise_event_if_due(cq);
}

void cq_write_entry(const struct cq *cq, uint32_t index, const struct completion *completion)
{
    const struct cq_ring *ring = &cq->ring;
    uint8_t *entry = ring->entries + (size_t)(index % (1U << ring->log_size)) * ring->entry_size;
    struct mlx5_cqe64 *cqe = (struct mlx5_cqe64 *)(entry + ring->entry_size) - 1;
    uint8_t lap = index >> ring->log_size;
    /* With compression the signature byte counts laps, and drivers poll that instead. */
    const union {
        uint8_t bytes[2];
        uint16_t both;
    } ownership = {{cq->compresses ? lap : 0, completion->cqe.op_own | (lap & 1)}};

    dma_access_begin();
    if ((completion->cqe.op_own & FORMAT_MASK) == MLX5_INLINE_SCATTER_64)
        memcpy(entry, completion->data, sizeof(completion->data));
    memcpy(cqe, &completion->cqe, offsetof(struct mlx5_cqe64, signature));
    __atomic_store_n((uint16_t *)&cqe->signature, ownership.both, __ATOMIC_RELEASE);
    dma_access_end();
}

static void write_cqe(struct cq *cq, uint32_t index, const struct completion *completion)
{
    if (nic.hooks)
        nic.hooks->write_cqe(cq, index, completion);
    else
        cq_write_entry(cq, index, completion);
}

/* A block of mini CQEs fills the first of the slots that it stands for. */
static void write_minis(struct cq *cq)
{
    if (!cq->num_minis)
        return;
    cq->minis.cqe.op_own = (cq->num_minis - 1) << 4 | FORMAT_COMPRESSED;
    write_cqe(cq, cq->produced - cq->num_minis, &cq->minis);
    cq->minis = (struct completion){0};
    cq->num_minis = 0;
}

/* Whether a driver could rebuild this CQE from the title and a mini CQE. */
static bool follows_title(const struct cq *cq, const struct mlx5_cqe64 *cqe)
{
    struct mlx5_cqe64 rebuilt = cq->title;

    rebuilt.byte_cnt = cqe->byte_cnt;
    rebuilt.timestamp = cqe->timestamp;
    if (cqe->op_own >> 4 == MLX5_CQE_REQ) {
        rebuilt.wqe_counter = cqe->wqe_counter;
        memcpy(&rebuilt.sop_drop_qpn, &cqe->sop_drop_qpn, 1);
    } else {
        rebuilt.wqe_counter = htobe16(be16toh(rebuilt.wqe_counter) + 1);
    }
    return cq->has_title && cq->produced % (1U << cq->ring.log_size) != 0 &&
           memcmp((const uint8_t *)&rebuilt, (const uint8_t *)cqe, sizeof(rebuilt)) == 0;
}

static bool compress(struct cq *cq, const struct completion *completion)
{
    const struct mlx5_cqe64 *cqe = &completion->cqe;
    const struct mini_cqe mini = {
        .wqe_counter = cqe->wqe_counter,
        .opcode = be32toh(cqe->sop_drop_qpn) >> 24,
        .byte_count = cqe->byte_cnt,
    };

    if (!follows_title(cq, cqe)) {
        write_minis(cq);
        cq->title = *cqe;
        cq->has_title =
            cqe->op_own >> 4 <= MLX5_CQE_RESP_SEND_IMM && !(cqe->op_own & FORMAT_MASK) && !cqe->app;
        return false;
    }
    if (cq->num_minis == MAX_MINI_CQES)
        write_minis(cq);
    memcpy((uint8_t *)&cq->minis.cqe + cq->num_minis++ * sizeof(mini), &mini, sizeof(mini));
    cq->minis.lender = completion->lender;
    cq->minis.loans_end = completion->loans_end;
    cq->title.wqe_counter = cqe->wqe_counter;
    count(COUNTER_cqes_compressed);
    return true;
}

static uint32_t unread(const struct cq *cq)
{
    return index_distance(cq->produced, dma_read_dbrec(&cq->dbrec[DBREC_CONSUMED]));
}

void cq_break(struct cq *cq)
{
    if (cq->is_broken)
        return;
    cq->is_broken = nic.cq_broke = true;
    cq->listener->notify(cq->listener, EVENT_CQ_ERROR);
}

static bool has_room(struct cq *cq)
{
    if (!cq->is_broken && !cq->ignores_overrun && unread(cq) >> cq->ring.log_size) {
        count(COUNTER_cq_overruns);
        STRICT_HOOK(violation, "CQ overrun: all %u entries are unread", 1U << cq->ring.log_size);
        cq_break(cq);
    }
    return !cq->is_broken;
}

static void produce(struct cq *cq, struct completion completion)
{
    if (!has_room(cq))
        return;
    if (completion.cqe.op_own >> 4 < MLX5_CQE_REQ_ERR)
        completion.cqe.timestamp = htobe64(nic.now);
    if (!cq->compresses || !compress(cq, &completion))
        write_cqe(cq, cq->produced, &completion);

    cq->produced++;
    if (completion.solicited)
        cq->solicited_end = cq->produced;
    if (!cq->was_written)
        LIST_INSERT_HEAD(&nic.written_cqs, cq, in_written);
    cq->was_written = true;
    count(COUNTER_cqes);
}

void cq_post(struct cq *cq, const struct completion *completion)
{
    struct delayed_completion *delayed =
        sim_options.completion_delay_us ? malloc(sizeof(*delayed)) : NULL;

    relaxed_flush(cq->device);
    if (!delayed) {
        cq_release_delayed(NEVER);
        produce(cq, *completion);
        return;
    }
    delayed->due = nic.now + sim_options.completion_delay_us * NS_PER_US;
    delayed->cq = cq;
    delayed->completion = *completion;
    TAILQ_INSERT_TAIL(&nic.delayed, delayed, next);
    nic_wake_by(delayed->due);
}

void cq_post_error(struct cq *cq, struct completion *completion, uint8_t syndrome)
{
    memcpy((uint8_t *)&completion->cqe + offsetof(struct mlx5_err_cqe, syndrome), &syndrome, 1);
    completion->solicited = true;
    count(COUNTER_cqes_error);
    cq_post(cq, completion);
}

bool completion_inline(struct completion *completion, const void *data, uint32_t length,
                       unsigned limit)
{
    if (!length || length > limit)
        return false;
    if (length <= 32) {
        memcpy(&completion->cqe, data, length);
        completion->cqe.op_own |= MLX5_INLINE_SCATTER_32;
    } else {
        memcpy(completion->data, data, length);
        completion->cqe.op_own |= MLX5_INLINE_SCATTER_64;
    }
    count(COUNTER_cqes_inline);
    return true;
}

void cq_release_delayed(uint64_t due_by)
{
    struct delayed_completion *delayed = TAILQ_FIRST(&nic.delayed);

    while (delayed && delayed->due <= due_by) {
        struct delayed_completion *next = TAILQ_NEXT(delayed, next);

        TAILQ_REMOVE(&nic.delayed, delayed, next);
        produce(delayed->cq, delayed->completion);
        free(delayed);
        delayed = next;
    }
    if (delayed)
        nic_wake_by(delayed->due);
}

void cq_finish_round(void)
{
    struct cq *cq;

    LIST_FOREACH(cq, &nic.written_cqs, in_written) {
        write_minis(cq);
        cq->has_title = cq->was_written = false;
        raise_event_if_due(cq);
    }
    LIST_INIT(&nic.written_cqs);
}

bool cq_resize(struct cq *cq, struct cq_ring ring)
{
    const struct completion marker = {.cqe.op_own = MLX5_CQE_RESIZE_CQ << 4};

    if (unread(cq) >> MIN(ring.log_size, cq->ring.log_size))
        return false;
    STRICT_HOOK(flush_cqes, cq);
    cq_write_entry(cq, cq->produced++, &marker);
    cq->ring = ring;
    return true;
}
