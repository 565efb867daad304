/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the verbs driver share. */
#ifndef RCX_DEV_VERBS_H
#define RCX_DEV_VERBS_H

#include "uct/ib/base/shared.h"
#include "uct/ib/mlx5/dev/adapter.h"

/* A thread domain gives the QPs of one worker a BlueFlame register of their own. */
typedef struct {
    rcx_shared_t shared;
    struct ibv_td *td; /* NULL if the adapter had no register to spare */
    struct ibv_pd *pd;
    rcx_doorbell_t doorbell;
} rcx_thread_domain_t;

struct rcx_verbs_state {
    rcx_thread_domain_t *domain;
    struct ibv_comp_channel *channel;
    bool has_made_qp;
};

static inline struct ibv_context *rcx_verbs_context(const rcx_adapter_t *adapter)
{
    return adapter->md->pd->context;
}

static inline ucs_status_t rcx_verbs_look_inside(struct mlx5dv_obj *object, uint64_t type,
                                                 rcx_fault_t *fault)
{
    int error = mlx5dv_init_obj(object, type);

    return error == 0 ? UCS_OK : rcx_fail_call(fault, "mlx5dv_init_obj", error, (rcx_demand_t){0});
}

ucs_status_t rcx_verbs_create_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_qp_spec_t *spec,
                                 rcx_txwq_t *txwq, rcx_fault_t *fault);
ucs_status_t rcx_verbs_connect_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_link_t *link,
                                  rcx_fault_t *fault);
ucs_status_t rcx_verbs_halt_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault);
bool rcx_verbs_qp_is_drained(rcx_adapter_t *adapter, rcx_qp_t *qp);
void rcx_verbs_destroy_qp(rcx_adapter_t *adapter, rcx_qp_t *qp);

ucs_status_t rcx_verbs_create_dct(rcx_adapter_t *adapter, rcx_handle_t *handle,
                                  const rcx_dct_spec_t *spec, rcx_fault_t *fault);
void rcx_verbs_destroy_dct(rcx_adapter_t *adapter, rcx_handle_t *handle);

#endif
