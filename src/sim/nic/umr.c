/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes of a key that come by a request: UMR, and invalidation by a peer. */
#include "sim/nic/umr.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/nic/relaxed.h"

#define REPEAT_BLOCK 0x400 /* where an entry has its key, which is never this */

struct umr {
    struct mlx5_wqe_ctrl_seg request;
    struct mlx5_wqe_umr_ctrl_seg control;
    struct mlx5_wqe_mkey_context_seg context;
    union mlx5_wqe_umr_inline_seg list[MAX_SEGMENTS + 1 - UMR_SEGMENTS];
};

static const struct {
    uint64_t mask;
    uint8_t flag;
    unsigned access;
} rights[] = {
    {MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_LOCAL_WRITE, MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_LOCAL_WRITE,
     IBV_ACCESS_LOCAL_WRITE},
    {MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ, MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ,
     IBV_ACCESS_REMOTE_READ},
    {MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE,
     MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE, IBV_ACCESS_REMOTE_WRITE},
    {MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC, MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC,
     IBV_ACCESS_REMOTE_ATOMIC},
};

/* A driver leaves stale bytes in the fields that the mask does not name. */
static void apply_context(struct mkey *mkey, const struct umr *umr)
{
    const struct mlx5_wqe_mkey_context_seg *context = &umr->context;
    uint64_t mask = be64toh(umr->control.mkey_mask);

    if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN)
        mkey->length = be64toh(context->len);
    if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR)
        mkey->start = be64toh(context->start_addr);
    if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY)
        mkey->key = (mkey->key & ~0xffU) | (be32toh(context->qpn_mkey) & 0xff);
    if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN)
        mkey->qpn = be32toh(context->qpn_mkey) >> 8;
    if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE)
        mkey->is_free = context->free & MLX5_WQE_MKEY_CONTEXT_FREE;
    for (size_t i = 0; i < COUNT_OF(rights); i++)
        if (mask & rights[i].mask)
            mkey->access = (mkey->access & ~rights[i].access) |
                           (context->access_flags & rights[i].flag ? rights[i].access : 0);
}

/* False if the list is malformed. */
static bool take_list(struct mkey *mkey, const struct umr *umr, unsigned size)
{
    const struct mlx5_wqe_umr_repeat_block_seg *block = (const void *)umr->list;
    bool repeats = be32toh(block->op) == REPEAT_BLOCK;

    if (repeats && be16toh(block->num_ent) >= size)
        return false;
    mkey->rounds = repeats ? be32toh(block->repeat_count) : 0;
    mkey->num_pieces = repeats ? be16toh(block->num_ent) : size;
    for (uint32_t i = 0; i < mkey->num_pieces; i++) {
        const struct mlx5_wqe_umr_klm_seg *plain = &umr->list[i].klm;
        const struct mlx5_wqe_umr_repeat_ent_seg *entry = (const void *)&umr->list[i + repeats];

        mkey->pieces[i] = (struct mkey_entry){
            .piece = {be64toh(entry->va),
                      repeats ? be16toh(entry->byte_count) : be32toh(plain->byte_count),
                      be32toh(entry->memkey)},
            .stride = repeats ? be16toh(entry->stride) : 0,
        };
    }
    return true;
}

uint8_t umr_run(const struct qp *qp, const struct wqe *wqe)
{
    struct mkey *mkey = mkey_at_index(be32toh(wqe->control.imm));
    struct umr umr;
    unsigned size;
    uint8_t flags;
    bool was_free;

    memcpy(&umr, wqe->segments, sizeof(umr));
    size = be16toh(umr.control.klm_octowords);
    flags = umr.control.flags;
    if (size > wqe->num_segments - UMR_SEGMENTS ||
        (size && (!(flags & MLX5_WQE_UMR_CTRL_FLAG_INLINE) || umr.control.translation_offset)))
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    if (!mkey || !mkey->allows_umr || mkey->pd != qp->pd || size > mkey->capacity ||
        ((flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE) && !mkey->is_free) ||
        ((flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN) && mkey->qpn != ANY_QP &&
         mkey->qpn != qp->number))
        return MLX5_CQE_SYNDROME_MW_BIND_ERR;

    relaxed_flush(qp->attrs.port.device);
    if (size && !take_list(mkey, &umr, size))
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    was_free = mkey->is_free;
    apply_context(mkey, &umr);
    counter_add(COUNTER_keys_invalidated, mkey->is_free && !was_free);
    return 0;
}

bool umr_peer_may_invalidate(const struct qp *qp, uint32_t key)
{
    const struct mkey *mkey = mkey_find(key);

    return mkey && mkey->allows_remote_invalidation && mkey->pd == qp->pd &&
           (mkey->qpn == ANY_QP || mkey->qpn == qp->number);
}

void umr_invalidate(const struct qp *qp, uint32_t key)
{
    struct mkey *mkey = mkey_at_index(key);

    relaxed_flush(qp->attrs.port.device);
    counter_add(COUNTER_keys_invalidated, !mkey->is_free);
    mkey->is_free = true;
    mkey->qpn = ANY_QP;
}
