/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys: what they allow, and where they lead. */
#include "sim/nic/mkey.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/nic/nic.h"

#include <errno.h>

#define MAX_INDIRECTION 4

/* Keys differ from process to process, as on a shared adapter, and stay clear of 0x100. */
static uint32_t first_index(void)
{
    return 0x1001 * link_node();
}

int mkey_install(struct mkey *mkey, uint8_t low_byte)
{
    uint32_t slot;

    if (nic.mkeys.used >= sim_options.max_mkeys ||
        !table_insert(&nic.mkeys, mkey, MAX_OBJECTS, &slot))
        return ENOMEM;
    mkey->key = (first_index() + slot) << 8 | low_byte;
    count(COUNTER_live_mkeys);
    return 0;
}

void mkey_remove(struct mkey *mkey)
{
    table_remove(&nic.mkeys, (mkey->key >> 8) - first_index());
    counter_add(COUNTER_live_mkeys, -1);
}

struct mkey *mkey_at_index(uint32_t key)
{
    return table_find(&nic.mkeys, (key >> 8) - first_index());
}

const struct mkey *mkey_find(uint32_t key)
{
    const struct mkey *mkey = mkey_at_index(key);

    return mkey && mkey->key == key ? mkey : NULL;
}

static bool admits(const struct mkey *mkey, struct claim claim)
{
    return !mkey->is_free && mkey->pd == claim.pd && !(claim.access & ~mkey->access) &&
           !(mkey->is_on_demand && claim.cannot_fault) &&
           (!claim.qpn || !mkey->qpn || mkey->qpn == ANY_QP || mkey->qpn == claim.qpn);
}

static uint64_t round_length(const struct mkey *mkey)
{
    uint64_t length = 0;

    for (uint32_t i = 0; i < mkey->num_pieces; i++)
        length += mkey->pieces[i].piece.length;
    return MAX(length, 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_INDIRECTION */
static bool map(struct claim claim, struct mkey_piece range, struct dma *dma, unsigned depth)
{
    const struct mkey *mkey = mkey_find(range.key);
    uint64_t offset, first_round, end;

    if (!mkey || !admits(mkey, claim) || depth > MAX_INDIRECTION || range.address < mkey->start)
        return false;
    offset = range.address - mkey->start;
    if (offset > mkey->length || range.length > mkey->length - offset)
        return false;

    if (!mkey->capacity) {
        if (dma) {
            dma_add(dma, mkey->memory + offset, range.length);
            dma->touched_device_memory |= mkey->is_device_memory;
        }
        return true;
    }

    /* The outer key grants remote rights; those below it need only allow the adapter in. */
    claim.access =
        claim.access & ~IBV_ACCESS_REMOTE_READ ? IBV_ACCESS_LOCAL_WRITE : ACCESS_LOCAL_READ;
    first_round = mkey->rounds ? offset / round_length(mkey) : 0;
    offset -= first_round ? first_round * round_length(mkey) : 0;
    end = (uint64_t)MAX(mkey->rounds, 1) * mkey->num_pieces;
    for (uint64_t i = first_round * mkey->num_pieces; i < end && range.length; i++) {
        const struct mkey_entry *entry = &mkey->pieces[i % mkey->num_pieces];
        struct mkey_piece piece = entry->piece;

        if (offset >= piece.length) {
            offset -= piece.length;
            continue;
        }
        piece.address += i / mkey->num_pieces * entry->stride + offset;
        piece.length = MIN(piece.length - offset, range.length);
        if (!map(claim, piece, dma, depth + 1))
            return false;
        range.length -= piece.length;
        offset = 0;
    }
    return range.length == 0;
}

bool mkey_map(struct claim claim, struct mkey_piece range, struct dma *dma)
{
    return range.length == 0 || map(claim, range, dma, 0);
}

static bool copy(struct claim claim, struct mkey_piece range, enum dma_direction direction,
                 const void *data)
{
    struct dma dma;

    dma_start(&dma, direction, data);
    if (!mkey_map(claim, range, &dma))
        return false;
    if (direction == DMA_READ && dma.touched_device_memory)
        count(COUNTER_dm_reads);
    return dma_finish(&dma);
}

bool mkey_read(struct claim claim, struct mkey_piece range, void *data)
{
    return copy(claim, range, DMA_READ, data);
}

bool mkey_write(struct claim claim, struct mkey_piece range, const void *data)
{
    return copy(claim, range, DMA_WRITE, data);
}

struct mkey_piece segment_range(const struct mlx5_wqe_data_seg *segment)
{
    uint32_t length = be32toh(segment->byte_count) & ~MLX5_INLINE_SEG;

    /* The adapter takes a count of zero for 2 GiB. */
    return (struct mkey_piece){be64toh(segment->addr), length ? length : 1U << 31,
                               be32toh(segment->lkey)};
}

bool scatter_list_may_fault(struct scatter_list list)
{
    for (unsigned i = 0; i < list.count; i++) {
        struct mlx5_wqe_data_seg segment;
        const struct mkey *mkey;

        dma_read_ring(&segment, &list.segments[i], sizeof(segment));
        mkey = mkey_find(be32toh(segment.lkey));
        if (!mkey)
            return false;
        if (mkey->is_on_demand)
            return true;
    }
    return false;
}

uint8_t scatter(uint32_t pd, struct scatter_list list, uint64_t offset, const void *data,
                uint32_t length)
{
    const struct claim claim = {.pd = pd, .access = IBV_ACCESS_LOCAL_WRITE};
    struct dma dma;

    dma_start(&dma, DMA_WRITE, data);
    for (unsigned i = 0; i < list.count && length; i++) {
        struct mlx5_wqe_data_seg segment;
        struct mkey_piece range;

        dma_read_ring(&segment, &list.segments[i], sizeof(segment));
        range = segment_range(&segment);
        if (range.key == MLX5_INVALID_LKEY)
            break;
        if (offset >= range.length) {
            offset -= range.length;
            continue;
        }
        range.address += offset;
        range.length = MIN(range.length - offset, length);
        if (!mkey_map(claim, range, data ? &dma : NULL))
            return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
        length -= range.length;
        offset = 0;
    }
    if (length)
        return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
    return dma_finish(&dma) ? 0 : MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
}
