/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and connects QPs, initiators and DC targets through verbs. */
#include "uct/abi/verbs.h"
#include "uct/ib/mlx5/dev/devx.h"
#include "uct/ib/mlx5/dev/verbs.h"

#include <errno.h>

enum {
    ALL_RIGHTS = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC
};

static ucs_status_t modify_qp(rcx_handle_t *handle, const char *step, struct ibv_qp_attr *attr,
                              int mask, rcx_fault_t *fault)
{
    int error = ibv_modify_qp(handle->qp, attr, mask | IBV_QP_STATE);

    return error == 0 ? UCS_OK : rcx_fail_call(fault, step, error, (rcx_demand_t){0});
}

/* For the move to RTR. */
static ucs_status_t ask_for_ece(struct ibv_qp *qp, rcx_ece_t wish, rcx_fault_t *fault)
{
    struct ibv_ece ece = {0};
    int error = wish.word != 0 ? ibv_query_ece(qp, &ece) : 0;

    if (error == 0 && wish.word != 0) {
        ece.options = wish.takes_offer ? ece.options : wish.word;
        error = ibv_set_ece(qp, &ece);
    }
    return error == 0 || error == EOPNOTSUPP
               ? UCS_OK
               : rcx_fail_call(fault, "ibv_set_ece", error, (rcx_demand_t){0});
}

/* Only a QP shows whether the adapter has ECE, and whether the context takes firmware commands. */
static ucs_status_t learn_from_first_qp(rcx_adapter_t *adapter, struct ibv_qp *qp,
                                        rcx_fault_t *fault)
{
    __be32 reply[RCX_CMD_CONTEXT_SIZE / 4];
    struct ibv_ece ece = {0};
    int error = adapter->connects_by_devx ? rcx_devx_query_verbs_qp(qp, reply) : 0;

    adapter->verbs->has_made_qp = true;
    adapter->offers_ece = ibv_query_ece(qp, &ece) == 0 && ece.options != 0;
    return error == 0 ? UCS_OK : rcx_fail_call(fault, "DEVX QUERY_QP", error, (rcx_demand_t){0});
}

static ucs_status_t take_send_ring(rcx_adapter_t *adapter, rcx_qp_t *qp, uint32_t bbs,
                                   rcx_txwq_t *txwq, rcx_fault_t *fault)
{
    struct mlx5dv_qp inside = {0};
    ucs_status_t status = rcx_verbs_look_inside(
        &(struct mlx5dv_obj){.qp = {qp->handle.qp, &inside}}, MLX5DV_OBJ_QP, fault);

    if (status != UCS_OK)
        return status;
    if (inside.sq.stride != sizeof(rcx_bb_t) || inside.sq.wqe_cnt < bbs ||
        inside.sq.wqe_cnt > RCX_TXWQ_MAX_BBS)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED,
                        "libmlx5 made a send ring of %u WQEBBs of %u bytes, where %u were wanted",
                        inside.sq.wqe_cnt, inside.sq.stride, bbs);

    rcx_doorbell_t *doorbell =
        adapter->own_register ? &adapter->verbs->domain->doorbell : &qp->doorbell;
    if (doorbell->half == NULL)
        doorbell->half = inside.bf.reg;
    adapter->blueflame = inside.bf.size == RCX_BLUEFLAME_HALF;
    rcx_txwq_init(txwq,
                  &(rcx_txwq_memory_t){inside.sq.buf, inside.sq.wqe_cnt,
                                       &inside.dbrec[MLX5_SND_DBR], qp->handle.number},
                  doorbell);
    return UCS_OK;
}

ucs_status_t rcx_verbs_create_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_qp_spec_t *spec,
                                 rcx_txwq_t *txwq, rcx_fault_t *fault)
{
    bool is_dci = spec->service == RCX_SERVICE_DC;
    bool is_xrc = spec->service == RCX_SERVICE_XRC;
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = spec->send_cq->handle.cq,
        .recv_cq = is_xrc ? NULL : spec->receive_cq->handle.cq,
        .srq = is_xrc ? NULL : spec->srq->handle.srq,
        /* libmlx5 sizes the ring for its largest request, which takes four WQEBBs. */
        .cap = {.max_send_wr = spec->bbs / RCX_BLUEFLAME_BBS, .max_send_sge = 1},
        .qp_type = is_dci   ? IBV_QPT_DRIVER
                   : is_xrc ? IBV_QPT_XRC_SEND
                            : IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = adapter->own_register ? adapter->verbs->domain->pd : adapter->md->pd,
    };
    struct mlx5dv_qp_init_attr of_mlx5 = {
        .comp_mask =
            MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS | (is_dci ? MLX5DV_QP_INIT_ATTR_MASK_DC : 0),
        .create_flags = spec->scatter_responses != 0  ? MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE
                        : spec->scatter_receives == 0 ? MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE
                                                      : 0,
        .dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI,
    };
    struct ibv_qp_attr init = {
        .qp_state = IBV_QPS_INIT,
        .qp_access_flags = ALL_RIGHTS,
        .pkey_index = adapter->port->pkey_index,
        .port_num = adapter->port->number,
    };

    of_mlx5.create_flags |= (spec->places_directly ? RCX_QP_CREATE_OOO_DP : 0);
    qp->handle.qp = mlx5dv_create_qp(rcx_verbs_context(adapter), &attr, &of_mlx5);
    if (qp->handle.qp == NULL)
        return rcx_fail_call(fault, "mlx5dv_create_qp", errno,
                             rcx_adapter_qp_demand(adapter, spec->bbs * sizeof(rcx_bb_t)));
    qp->handle.number = qp->handle.qp->qp_num;
    qp->handle.is_verbs_qp = true;
    qp->service = spec->service;
    adapter->qps++;

    ucs_status_t status =
        is_dci || is_xrc
            ? UCS_OK
            : rcx_last_wqe_subscribe(&qp->last_wqe, adapter->md->device, qp->handle.number);
    if (status != UCS_OK)
        return rcx_fail(fault, status, "the memory domain will not pass on the events of a QP: %s",
                        ucs_status_string(status));

    status = modify_qp(&qp->handle, "ibv_modify_qp to INIT", &init,
                       (is_dci ? 0 : IBV_QP_ACCESS_FLAGS) | IBV_QP_PKEY_INDEX | IBV_QP_PORT, fault);
    if (status == UCS_OK && !adapter->verbs->has_made_qp)
        status = learn_from_first_qp(adapter, qp->handle.qp, fault);
    if (status != UCS_OK || spec->bbs == 0)
        return status;
    return take_send_ring(adapter, qp, spec->bbs, txwq, fault);
}

ucs_status_t rcx_verbs_connect_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_link_t *link,
                                  rcx_fault_t *fault)
{
    /* Verbs have no way to ask for level 1, a port of a bond, or a back-off. */
    if (adapter->connects_by_devx)
        return rcx_devx_connect_qp(adapter, qp, link, fault);

    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = link->path.route,
        .path_mtu = link->path.mtu,
        .dest_qp_num = link->peer_qpn,
        .max_dest_rd_atomic = link->reliability.reads,
        .max_rd_atomic = link->reliability.reads,
        .min_rnr_timer = link->reliability.rnr_timer,
        .rnr_retry = link->reliability.rnr_retries,
        .timeout = link->reliability.timeout,
        .retry_cnt = link->reliability.retries,
    };
    int to_receive = qp->service == RCX_SERVICE_DC
                         ? IBV_QP_PATH_MTU | IBV_QP_AV
                         : IBV_QP_RQ_PSN | IBV_QP_DEST_QPN | IBV_QP_AV | IBV_QP_PATH_MTU |
                               IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC;
    int to_send = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RNR_RETRY | IBV_QP_RETRY_CNT |
                  IBV_QP_TIMEOUT;
    ucs_status_t status = ask_for_ece(qp->handle.qp, link->reliability.ece, fault);

    if (status == UCS_OK)
        status = modify_qp(&qp->handle, "ibv_modify_qp to RTR", &attr, to_receive, fault);
    attr.qp_state = IBV_QPS_RTS;
    return status != UCS_OK ? status
                            : modify_qp(&qp->handle, "ibv_modify_qp to RTS", &attr, to_send, fault);
}

ucs_status_t rcx_verbs_halt_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault)
{
    (void)adapter;
    return modify_qp(&qp->handle, "ibv_modify_qp to ERR",
                     &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0, fault);
}

bool rcx_verbs_qp_is_drained(rcx_adapter_t *adapter, rcx_qp_t *qp)
{
    (void)adapter;
    return rcx_last_wqe_poll(&qp->last_wqe);
}

void rcx_verbs_destroy_qp(rcx_adapter_t *adapter, rcx_qp_t *qp)
{
    if (qp->handle.qp == NULL)
        return;
    rcx_last_wqe_unsubscribe(&qp->last_wqe);
    ibv_destroy_qp(qp->handle.qp);
    adapter->qps--;
    *qp = (rcx_qp_t){0};
}

ucs_status_t rcx_verbs_create_dct(rcx_adapter_t *adapter, rcx_handle_t *handle,
                                  const rcx_dct_spec_t *spec, rcx_fault_t *fault)
{
    const rcx_port_t *port = adapter->port;
    struct ibv_qp_init_attr_ex creation = {
        .send_cq = spec->cq->handle.cq,
        .recv_cq = spec->cq->handle.cq,
        .srq = spec->srq->handle.srq,
        .qp_type = IBV_QPT_DRIVER,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = adapter->md->pd,
    };
    struct mlx5dv_qp_init_attr target = {
        .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC | MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
        .create_flags =
            (spec->scatters ? 0 : MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE) |
            (spec->reliability.ordering.level == RCX_UNORDERED_ALL ? RCX_QP_CREATE_OOO_DP : 0),
        .dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCT, .dct_access_key = spec->key},
    };
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .qp_access_flags = ALL_RIGHTS,
        .pkey_index = port->pkey_index,
        .port_num = port->number,
        .path_mtu = port->address.mtu,
        .min_rnr_timer = spec->reliability.rnr_timer,
        .ah_attr = {.grh = {.sgid_index = port->gid_index,
                            .hop_limit = port->hop_limit,
                            .traffic_class = port->traffic_class},
                    .is_global = port->address.has_guid,
                    .port_num = port->number},
    };

    handle->qp = mlx5dv_create_qp(rcx_verbs_context(adapter), &creation, &target);
    if (handle->qp == NULL)
        return rcx_fail_call(fault, "mlx5dv_create_qp for a DCT", errno,
                             rcx_adapter_qp_demand(adapter, 0));

    ucs_status_t status = modify_qp(handle, "ibv_modify_qp of a DCT to INIT", &attr,
                                    IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT, fault);
    attr.qp_state = IBV_QPS_RTR;
    if (status == UCS_OK)
        status = ask_for_ece(handle->qp, spec->reliability.ece, fault);
    if (status == UCS_OK)
        status = modify_qp(handle, "ibv_modify_qp of a DCT to RTR", &attr,
                           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER, fault);
    /* The kernel makes the object, and so its number, only in that last step. */
    handle->number = handle->qp->qp_num;
    return status;
}

void rcx_verbs_destroy_dct(rcx_adapter_t *adapter, rcx_handle_t *handle)
{
    (void)adapter;
    if (handle->qp != NULL)
        ibv_destroy_qp(handle->qp);
    *handle = (rcx_handle_t){0};
}
