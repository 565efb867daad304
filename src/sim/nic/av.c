/* SPDX-License-Identifier: BSD-3-Clause */
/* The address vector by which a WQE names its destination. */
#include "sim/nic/av.h"

#include <string.h>

#define AV_HAS_GRH (1U << 30)

struct path av_path(const struct qp *qp, const struct mlx5_wqe_av *av)
{
    bool is_roce = port_is_roce(qp->attrs.port);
    struct path path = {
        .dlid = be16toh(av->rlid),
        .sl = is_roce ? av->stat_rate_sl >> 1 & 7 : av->stat_rate_sl & 0xf,
    };

    if (be32toh(av->dqp_dct) & MLX5_EXTENDED_UD_AV) {
        uint32_t word = be32toh(av->grh_gid_fl);

        path.is_global = is_roce || (word & AV_HAS_GRH);
        path.sgid_index = word >> 20;
        path.flow_label = word & 0xfffff;
        path.traffic_class = av->tclass;
        path.hop_limit = av->hop_limit;
        memcpy(&path.dgid, av->rgid, sizeof(path.dgid));
    }
    return path;
}
