/* SPDX-License-Identifier: BSD-3-Clause */
/* The request that changes a memory key: a UMR. */
#ifndef RCX_RING_UMR_WQE_H
#define RCX_RING_UMR_WQE_H

#include "uct/ib/mlx5/ring/wqe.h"

typedef struct __attribute__((may_alias)) {
    rcx_ctrl_seg_t ctrl; /* its immediate names the key */
    struct mlx5_wqe_umr_ctrl_seg umr;
    struct mlx5_wqe_mkey_context_seg context;
    rcx_segment_t list[RCX_SEGMENTS_PER_BB]; /* of a bind; each is laid out as a pointer */
} rcx_umr_wqe_t;

enum {
    RCX_UMR_ANY_QP = 0xffffff,
    RCX_UMR_KEY_FIELDS = MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE | MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY |
                         MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN,
    RCX_UMR_RANGE_FIELDS = MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR | MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN,
    RCX_UMR_RIGHTS_FIELDS = MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC |
                            MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_LOCAL_WRITE |
                            MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ |
                            MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE
};

/*
 * Each returns the WQE's segments. Neither has the adapter check the key's state, since the peer
 * may have revoked it a moment ago.
 */
RCX_INLINE size_t rcx_umr_set_invalidate(rcx_umr_wqe_t *wqe)
{
    wqe->umr = (struct mlx5_wqe_umr_ctrl_seg){
        .flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE | MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET,
        .mkey_mask = htobe64(RCX_UMR_KEY_FIELDS),
    };
    wqe->context = (struct mlx5_wqe_mkey_context_seg){.free = MLX5_WQE_MKEY_CONTEXT_FREE,
                                                      .qpn_mkey = rcx_qpn_word(RCX_UMR_ANY_QP)};
    return offsetof(rcx_umr_wqe_t, list) / RCX_SEGMENT_BYTES;
}

/* `qpn_and_tag` is the QP's word with the key's new low byte. */
RCX_INLINE size_t rcx_umr_set_bind(rcx_umr_wqe_t *wqe, __be32 qpn_and_tag, uint8_t rights,
                                   rcx_dma_t memory, size_t length)
{
    wqe->umr = (struct mlx5_wqe_umr_ctrl_seg){
        .flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE | MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET,
        .klm_octowords = htobe16(2), /* as libmlx5 has it for one entry */
        .mkey_mask = htobe64(RCX_UMR_KEY_FIELDS | RCX_UMR_RANGE_FIELDS | RCX_UMR_RIGHTS_FIELDS),
    };
    wqe->context = (struct mlx5_wqe_mkey_context_seg){.access_flags = rights,
                                                      .qpn_mkey = qpn_and_tag,
                                                      .start_addr = memory.address,
                                                      .len = htobe64(length)};
    memset(wqe->list, 0, sizeof(wqe->list));
    rcx_segment_set_pointer(wqe->list, memory, length);
    return sizeof(*wqe) / RCX_SEGMENT_BYTES;
}

#endif
