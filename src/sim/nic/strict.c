/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode: finds what a driver gets away with here and not on silicon. */
#include "sim/nic/strict.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DOORBELL_SIZE       8
#define DEVICE_MEMORY_UNIT  4
#define NO_DIGEST           0
#define MAX_WATCHED_PAYLOAD (1U << 20)

void strict_violation(const char *format, ...)
{
    char text[256];
    va_list arguments;

    if (sim_options.strict == STRICT_OFF)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "mlx5sim: strict: %s\n", text);
    count(COUNTER_strict_violations);
    if (sim_options.strict == STRICT_ABORT)
        abort();
}

static uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, (const uint8_t *)bytes + at, MIN(sizeof(word), length - at));
        digest = (digest ^ word) * 0x9e3779b97f4a7c15;
        digest ^= digest >> 32;
    }
    return digest;
}

uint64_t strict_digest_list(struct scatter_list list)
{
    return digest_bytes(1, list.segments, list.count * sizeof(*list.segments)) | 1;
}

static uint64_t digest_wqe(const struct wqe *wqe)
{
    return digest_bytes(1, wqe->segments,
                        MIN(wqe->num_segments * SEGMENT_SIZE, wqe->blocks * RING_BLOCK));
}

static uint64_t digest_payload(const struct qp *qp, const struct wqe *wqe)
{
    uint64_t dm_reads = counter_read(COUNTER_dm_reads);
    uint32_t length = MIN(wqe->length, MAX_WATCHED_PAYLOAD);
    uint64_t digest = 1;
    uint8_t chunk[4096];

    /* Behind a fence, an earlier read may rightly fill the buffer. */
    if (!sim_options.check_buffers || (wqe->kind != WQE_SEND && wqe->kind != WQE_WRITE) ||
        wqe_is_fenced(wqe))
        return NO_DIGEST;
    for (uint32_t at = 0; at < length && digest != NO_DIGEST; at += sizeof(chunk)) {
        uint32_t size = MIN(sizeof(chunk), length - at);

        digest =
            wqe_gather(qp, wqe, at, chunk, size) ? digest_bytes(digest, chunk, size) : NO_DIGEST;
    }
    /* Watching is not the adapter's work. */
    counter_add(COUNTER_dm_reads, (int64_t)(dm_reads - counter_read(COUNTER_dm_reads)));
    return digest;
}

static uint64_t *digests_of(const struct qp *qp, uint16_t index)
{
    return &qp->sq.digests[2 * (size_t)(index % (1U << qp->sq.log_size))];
}

void strict_take_ownership(struct qp *qp, uint16_t posted)
{
    uint16_t index = qp->tx.posted;
    struct wqe wqe;

    if (sim_options.strict != STRICT_OFF && !qp->sq.digests)
        qp->sq.digests = calloc(2UL << qp->sq.log_size, sizeof(uint64_t));
    if (!qp->sq.digests)
        return;
    for (qp->tx.posted = posted; index != posted; index += wqe.blocks) {
        wqe_fetch(qp, index, &wqe);
        digests_of(qp, index)[0] = digest_wqe(&wqe);
        digests_of(qp, index)[1] = digest_payload(qp, &wqe);
    }
}

void strict_return_ownership(struct qp *qp, const struct wqe *wqe)
{
    const uint64_t *digests = qp->sq.digests ? digests_of(qp, wqe->index) : NULL;

    if (!digests)
        return;
    if (digests[0] != digest_wqe(wqe))
        strict_violation("WQE changed while the adapter owned it: QP 0x%x, WQE %u", qp->number,
                         wqe->index);
    else if (digests[1] != NO_DIGEST && digests[1] != digest_payload(qp, wqe))
        strict_violation("buffer changed while the adapter owned it: QP 0x%x, WQE %u, %u bytes",
                         qp->number, wqe->index, wqe->length);
}

static unsigned bytes_written(const struct mmio_progress *half)
{
    return half->block * RING_BLOCK + __builtin_popcountll(half->filled);
}

/* Eight bytes alone are a whole doorbell; any more start a write that must fill its blocks. */
static bool is_unfinished(const struct mmio_progress *half)
{
    return bytes_written(half) > DOORBELL_SIZE &&
           bytes_written(half) < roundup(half->wqe_size, 1U * RING_BLOCK);
}

static void abandon(struct mmio_progress *half, int thread)
{
    if (!is_unfinished(half))
        return;
    strict_violation("%s: QP 0x%x, WQE %u, after %u of %u bytes",
                     thread == half->thread ? "torn BlueFlame write"
                                            : "BlueFlame writes of two threads interleaved",
                     half->qpn, half->wqe_index, bytes_written(half),
                     roundup(half->wqe_size, RING_BLOCK));
    *half = (struct mmio_progress){0};
}

void strict_close_uar(struct uar *uar)
{
    for (unsigned i = 0; i < UAR_HALVES; i++)
        abandon(&uar->halves[i], uar->halves[i].thread);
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
    if (!qp || qp->uar != uar || !qp->sq.blocks || qp->sq.is_internal) {
        strict_violation("doorbell for QP 0x%x, which has no send ring on this UAR", half->qpn);
        return false;
    }
    count(COUNTER_doorbells);
    posted = be32toh(__atomic_load_n(qp->sq.record, __ATOMIC_ACQUIRE));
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
        if (send_block(qp, half->wqe_index + at / RING_BLOCK)[at % RING_BLOCK] != store->bytes[i]) {
            strict_violation("BlueFlame write differs from the ring: QP 0x%x, WQE %u, byte %u",
                             half->qpn, half->wqe_index, at);
            return;
        }
    }
}

/* Whether a store at the start of a register merely repeats the last, as memmove's may. */
static bool repeats(const struct mmio_progress *half, const struct mmio_store *store)
{
    return half->thread == store->thread && half->block == 0 && store->length > DOORBELL_SIZE &&
           memcmp(half->header, store->bytes, DOORBELL_SIZE) == 0;
}

/* The processor combines the stores to one block in any order, but blocks must come in theirs. */
static bool continues(struct mmio_progress *half, unsigned at, unsigned length)
{
    if (half->filled == UINT64_MAX && at / RING_BLOCK == half->block + 1U) {
        half->block++;
        half->filled = 0;
    }
    if (at / RING_BLOCK != half->block || at % RING_BLOCK + length > RING_BLOCK)
        return false;
    half->filled |= UINT64_MAX >> (RING_BLOCK - length) << at % RING_BLOCK;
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

void strict_uar_store(struct uar *uar, const struct mmio_store *store)
{
    if (store->offset >= UAR_FIRST_HALF && store->offset < UAR_SIZE)
        store_to_register(uar, store);
    else if (store->offset == MLX5_CQ_DOORBELL && store->length == DOORBELL_SIZE)
        uar_take_armings(uar);
    else
        strict_violation("store to no register: %u bytes at offset 0x%x of a UAR", store->length,
                         store->offset);
}

void strict_device_memory_store(const struct mmio_store *store)
{
    if (store->offset % DEVICE_MEMORY_UNIT || store->length % DEVICE_MEMORY_UNIT)
        strict_violation("unaligned write to device memory: %u bytes at offset %u", store->length,
                         store->offset);
}
