/* SPDX-License-Identifier: BSD-3-Clause */
/* The address vector that follows the control segment of a DC request. */
#ifndef RCX_RING_AV_H
#define RCX_RING_AV_H

#include "uct/ib/mlx5/ring/wqe.h"

enum {
    RCX_SHORT_AV_SEGMENTS = 1,
    RCX_LONG_AV_SEGMENTS = 3
};

/* All that the short form holds beside the key. */
typedef struct __attribute__((aligned(8))) {
    __be32 target; /* the DCT, below the service level of replies and MLX5_EXTENDED_UD_AV */
    uint8_t service_level;
    uint8_t path_bits;
    __be16 lid; /* on RoCE, the UDP port */
} rcx_av_local_t;

/* What the long form adds. All zero for a packet without a routing header. */
typedef struct {
    uint8_t reserved[4];
    uint8_t mac[6];
    uint8_t traffic_class, hop_limit;
    __be32 gid_index_and_flow;
    uint8_t gid[16];
} rcx_av_global_t;

typedef struct __attribute__((aligned(16), may_alias)) {
    __be64 key;
    rcx_av_local_t local;
    rcx_av_global_t global;
} rcx_av_t;

_Static_assert(sizeof(rcx_av_t) == sizeof(struct mlx5_wqe_av), "it is libmlx5's, cut another way");

RCX_INLINE uint32_t rcx_av_dct(rcx_av_local_t local)
{
    return be32toh(local.target) & 0xffffff;
}

RCX_INLINE bool rcx_av_is_long(rcx_av_local_t local)
{
    return local.target & htobe32(MLX5_EXTENDED_UD_AV);
}

#endif
