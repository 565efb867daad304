/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's checks of each store to a UAR or to device memory. */
#include "sim/strict/mmio.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/nic/doorbell.h"
#include "sim/nic/wqe.h"
#include "sim/strict/finding.h"

#include <stdlib.h>
#include <string.h>

#define DOORBELL_SIZE      8
#define DEVICE_MEMORY_UNIT 4

/* How far a thread has got in writing one half of a register. */
struct mmio_progress {
    int thread;
    uint32_t qpn;
    uint16_t wqe_index;
    uint16_t wqe_size;
    __be32 header[2];
    uint8_t bb;
    uint64_t filled; /* a bit for each byte of that WQEBB */
};

static unsigned bytes_written(const struct mmio_progress *half)
{
    return half->bb * WQEBB_SIZE + __builtin_popcountll(half->filled);
}

/* Eight bytes alone are a whole doorbell; any more start a write that must fill its WQEBBs. */
static bool is_unfinished(const struct mmio_progress *half)
{
    return bytes_written(half) > DOORBELL_SIZE &&
           bytes_written(half) < roundup(half->wqe_size, 1U * WQEBB_SIZE);
}

static void abandon(struct mmio_progress *half, int thread)
{
    if (!is_unfinished(half))
        return;
    strict_violation("%s: QP 0x%x, WQE %u, after %u of %u bytes",
                     thread == half->thread ? "torn BlueFlame write"
                                            : "BlueFlame writes of two threads interleaved",
                     half->qpn, half->wqe_index, bytes_written(half),
                     roundup(half->wqe_size, WQEBB_SIZE));
    *half = (struct mmio_progress){0};
}

void mmio_close_uar(struct uar *uar)
{
    for (unsigned i = 0; uar->halves && i < UAR_HALVES; i++)
        abandon(&uar->halves[i], uar->halves[i].thread);
    free(uar->halves);
}

/* Takes the first eight bytes of a write. False if they ring nothing. */
static bool ring(struct uar *uar, struct mmio_progress *half, const struct mmio_store *store)
{
    __be32 words[2];
    struct qp *qp;
    uint16_t posted;

    memcpy(words, store->bytes, sizeof(words));
    *half = (struct mmio_progress){
        .thread = store->thread,
        .header = {words[0], words[1]},
        .qpn = be32toh(words[1]) >> 8,
        .wqe_index = be32toh(words[0]) >> 8,
        .wqe_size = (be32toh(words[1]) & MAX_SEGMENTS) * SEGMENT_SIZE,
    };
    qp = qp_find(half->qpn);
    if (!qp || qp->uar != uar || !qp->sq.bbs || qp->sq.is_internal) {
        strict_violation("doorbell for QP 0x%x, which has no send ring on this UAR", half->qpn);
        return false;
    }
    count(COUNTER_doorbells);
    posted = dma_read_dbrec(qp->sq.dbrec);
    if ((int16_t)(posted - half->wqe_index - 1) < 0)
        strict_violation("MMIO write before the doorbell record: QP 0x%x, WQE %u, record %u",
                         half->qpn, half->wqe_index, posted);
    qp_ring(qp, posted);
    return true;
}

static void compare_with_ring(const struct mmio_progress *half, const struct mmio_store *store)
{
    const struct qp *qp = qp_find(half->qpn);

    for (unsigned i = 0, at = store->offset % UAR_HALF_SIZE;
         qp && i < store->length && at < half->wqe_size; i++, at++) {
        if (send_bb(qp, half->wqe_index + at / WQEBB_SIZE)[at % WQEBB_SIZE] != store->bytes[i]) {
            strict_violation("BlueFlame write differs from the ring: QP 0x%x, WQE %u, byte %u",
                             half->qpn, half->wqe_index, at);
            return;
        }
    }
}

/* Whether a store at the start of a register merely repeats the last, as memmove's may. */
static bool repeats(const struct mmio_progress *half, const struct mmio_store *store)
{
    return half->thread == store->thread && half->bb == 0 && store->length > DOORBELL_SIZE &&
           memcmp(half->header, store->bytes, DOORBELL_SIZE) == 0;
}

/* The processor combines the stores to one WQEBB in any order, but WQEBBs must come in theirs. */
static bool continues(struct mmio_progress *half, unsigned at, unsigned length)
{
    if (half->filled == UINT64_MAX && at / WQEBB_SIZE == half->bb + 1U) {
        half->bb++;
        half->filled = 0;
    }
    if (at / WQEBB_SIZE != half->bb || at % WQEBB_SIZE + length > WQEBB_SIZE)
        return false;
    half->filled |= UINT64_MAX >> (WQEBB_SIZE - length) << at % WQEBB_SIZE;
    return true;
}

static void store_to_register(struct uar *uar, const struct mmio_store *store)
{
    unsigned index = (store->offset - UAR_FIRST_HALF) / UAR_HALF_SIZE;
    struct mmio_progress *half = &uar->halves[index];
    unsigned at = store->offset % UAR_HALF_SIZE;
    bool was_doorbell;

    abandon(&uar->halves[index ^ 1], store->thread);
    if (at == 0 && store->length >= DOORBELL_SIZE && !repeats(half, store)) {
        abandon(half, store->thread);
        if (!ring(uar, half, store))
            return;
    }
    if (half->thread && half->thread != store->thread) {
        strict_violation("BlueFlame writes of two threads interleaved: QP 0x%x, WQE %u", half->qpn,
                         half->wqe_index);
        return;
    }
    was_doorbell = bytes_written(half) <= DOORBELL_SIZE;
    if (!half->thread || (at == 0 && store->length < DOORBELL_SIZE) ||
        !continues(half, at, store->length)) {
        strict_violation("torn BlueFlame write: %u bytes at offset %u of a register", store->length,
                         at);
        return;
    }

    compare_with_ring(half, store);
    if (was_doorbell && bytes_written(half) > DOORBELL_SIZE) {
        count(COUNTER_blueflame_writes);
        if (!uar->has_blueflame || half->wqe_size > UAR_HALF_SIZE)
            strict_violation("BlueFlame write that the register cannot take: QP 0x%x, %u bytes",
                             half->qpn, half->wqe_size);
    }
}

void mmio_store_to_uar(struct uar *uar, const struct mmio_store *store)
{
    if (!uar->halves)
        uar->halves = calloc(UAR_HALVES, sizeof(*uar->halves));
    if (!uar->halves)
        abort();
    if (store->offset >= UAR_FIRST_HALF && store->offset < UAR_SIZE)
        store_to_register(uar, store);
    else if (store->offset == MLX5_CQ_DOORBELL && store->length == DOORBELL_SIZE)
        doorbell_take_armings(uar);
    else
        strict_violation("store to no register: %u bytes at offset 0x%x of a UAR", store->length,
                         store->offset);
}

void mmio_store_to_device_memory(const struct mmio_store *store)
{
    if (store->offset % DEVICE_MEMORY_UNIT || store->length % DEVICE_MEMORY_UNIT)
        strict_violation("unaligned write to device memory: %u bytes at offset %u", store->length,
                         store->offset);
}
