/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program can ask about an identifier, in the kernel's layouts. */
#ifndef SIM_CM_QUERY_H
#define SIM_CM_QUERY_H

#include "sim/cm/id.h"

void query_addresses(const struct cm_id *id, struct rdma_ucm_query_addr_resp *response);
/* The same, but with the two ends' GIDs for addresses. */
void query_gids(const struct cm_id *id, struct rdma_ucm_query_addr_resp *response);
/* False if there is no path yet. */
bool query_path(const struct cm_id *id, struct ib_path_rec_data *data);
/* What takes the connection's QP to a state. Returns 0 or an errno. */
int query_qp_attributes(const struct cm_id *id, uint32_t state, struct ib_uverbs_qp_attr *attrs);

#endif
