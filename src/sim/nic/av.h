/* SPDX-License-Identifier: BSD-3-Clause */
/* The address vector by which a WQE names its destination. */
#ifndef SIM_NIC_AV_H
#define SIM_NIC_AV_H

#include "sim/nic/wqe.h"

static inline const struct mlx5_wqe_av *av_of(const struct wqe *wqe)
{
    return (const struct mlx5_wqe_av *)&wqe->segments[1];
}

static inline uint32_t av_dest_qpn(const struct mlx5_wqe_av *av)
{
    return be32toh(av->dqp_dct) & QPN_MASK;
}

struct path av_path(const struct qp *qp, const struct mlx5_wqe_av *av);

#endif
