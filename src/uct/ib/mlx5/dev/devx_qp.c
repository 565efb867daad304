/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and connects QPs with firmware commands. */
#include "uct/ib/mlx5/dev/devx.h"

enum {
    MIGRATED = 3,
    ECE_VERSION_1 = 1 << 28,
    ATOMIC_RIGHT = 1,
    WRITE_RIGHT = 2,
    ALL_RIGHTS = 7,
    OPTIONAL_ATOMIC_RIGHT = 1 << 2,
    OPTIONAL_RIGHTS = 7 << 1
};

static ucs_status_t take_memory(rcx_adapter_t *adapter, rcx_handle_t *handle, uint32_t bbs,
                                rcx_fault_t *fault)
{
    struct rcx_devx_state *devx = adapter->devx;
    ucs_status_t status = rcx_devx_take_dbrec(adapter, handle, fault);

    if (status != UCS_OK || bbs == 0)
        return status;
    if (bbs == adapter->ring_bbs)
        return rcx_slab_take(&devx->send_rings, devx->context, &handle->ring, fault);
    return rcx_devx_own_ring(adapter, handle, bbs * sizeof(rcx_bb_t), fault);
}

static rcx_command_t creation(const struct rcx_devx_state *devx, const rcx_handle_t *handle,
                              const rcx_qp_spec_t *spec)
{
    enum {
        SHARED_QUEUE = 1,
        DEFAULT_TIMESTAMPS = 1,
        NO_USER_INDEX = 0xffffff,
        RENDEZVOUS = 1,
        DC_INITIATOR = 5
    };
    rcx_command_t command = rcx_command(RCX_CMD_CREATE_QP, "CREATE_QP", RCX_CMD_CONTEXT_SIZE);

    rcx_command_set(&command, QPC_PM_STATE, MIGRATED);
    rcx_command_set(&command, QPC_PD, devx->pd_number);
    rcx_command_set(&command, QPC_UAR_PAGE, devx->uar->page->page_id);
    rcx_command_set(&command, QPC_USER_INDEX, NO_USER_INDEX);
    rcx_command_set(&command, QPC_TS_FORMAT, DEFAULT_TIMESTAMPS);
    rcx_command_set(&command, QPC_CQN_SND, spec->send_cq->handle.number);
    rcx_command_set(&command, QPC_CQN_RCV, spec->receive_cq->handle.number);
    rcx_command_set(&command, QPC_RQ_TYPE, SHARED_QUEUE);
    rcx_command_set(&command, QPC_SRQN_RMPN_XRQN, spec->srq->handle.number);
    /* Receives count the size in steps of 32 bytes; responses repeat that in both nibbles. */
    rcx_command_set(&command, QPC_CS_RES, spec->scatter_receives / 32);
    rcx_command_set(&command, QPC_CS_REQ, spec->scatter_responses / 32 * 0x11UL);
    rcx_command_set(&command, QPC_DBR_UMEM_ID, rcx_pinned_umem_id(handle->dbrec));
    rcx_command_set(&command, QPC_DBR_ADDR, rcx_pinned_offset(handle->dbrec));

    if (spec->service == RCX_SERVICE_DC) {
        rcx_command_set(&command, QPC_ST, DC_INITIATOR);
        rcx_command_set(&command, QPC_FULL_HANDSHAKE, spec->full_handshake);
    }
    if (spec->bbs != 0) {
        rcx_command_set(&command, QPC_LOG_SQ_SIZE, rcx_log2(spec->bbs));
        rcx_command_set(&command, CMD_WQ_UMEM_ID, rcx_pinned_umem_id(handle->ring));
        rcx_command_set(&command, CMD_WQ_UMEM_OFFSET, rcx_pinned_offset(handle->ring));
    } else {
        rcx_command_set(&command, QPC_NO_SQ, 1);
        rcx_command_set(&command, QPC_OFFLOAD_TYPE, RENDEZVOUS);
        /* The firmware wants a valid umem even where it reads none. */
        rcx_command_set(&command, CMD_WQ_UMEM_ID, rcx_pinned_umem_id(handle->dbrec));
    }
    return command;
}

static ucs_status_t move_to_init(const rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault)
{
    rcx_command_t command = rcx_command(RCX_CMD_RST2INIT_QP, "RST2INIT_QP", RCX_CMD_CONTEXT_SIZE);

    rcx_command_set(&command, QPC_PM_STATE, MIGRATED);
    rcx_command_set(&command, QPC_COUNTER_SET_ID, adapter->counter_set);
    if (qp->service == RCX_SERVICE_RC)
        rcx_command_set(&command, QPC_RRE_RWE_RAE, WRITE_RIGHT);
    rcx_command_set(&command, ADS_VHCA_PORT_NUM, adapter->port->number);
    rcx_command_set(&command, ADS_PKEY_INDEX, adapter->port->pkey_index);
    return rcx_devx_modify(&qp->handle, &command, fault);
}

ucs_status_t rcx_devx_create_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_qp_spec_t *spec,
                                rcx_txwq_t *txwq, rcx_fault_t *fault)
{
    struct rcx_devx_state *devx = adapter->devx;
    rcx_handle_t *handle = &qp->handle;
    ucs_status_t status = take_memory(adapter, handle, spec->bbs, fault);

    if (status != UCS_OK)
        return status;

    rcx_command_t command = creation(devx, handle, spec);
    rcx_command_set(&command, CMD_ECE, adapter->offers_ece ? ECE_VERSION_1 : 0);
    status = rcx_devx_create(adapter, &command, handle, rcx_adapter_qp_demand(adapter, 0), fault);
    if (status != UCS_OK)
        return status;
    adapter->qps++;
    qp->service = spec->service;

    if (spec->bbs != 0) {
        rcx_txwq_memory_t memory = {(rcx_bb_t *)handle->ring.address, spec->bbs,
                                    (volatile __be32 *)handle->dbrec.address + MLX5_SND_DBR,
                                    handle->number};

        rcx_txwq_init(txwq, &memory, &devx->uar->doorbell);
    }
    if (qp->service == RCX_SERVICE_RC)
        status = rcx_devx_subscribe_qp(adapter, qp, fault);
    return status != UCS_OK ? status : move_to_init(adapter, qp, fault);
}

static ucs_status_t set_ethernet_path(const rcx_adapter_t *adapter, const rcx_path_t *path,
                                      rcx_command_t *command, rcx_fault_t *fault)
{
    struct ibv_ah_attr route = path->route;
    struct mlx5_wqe_av vector;
    ucs_status_t status = rcx_adapter_resolve(adapter, &route, &vector, fault);

    if (status != UCS_OK)
        return status;
    rcx_field_copy(command->words, ADS_RMAC, vector.rmac);
    rcx_command_set(command, ADS_ETH_PRIO, route.sl);
    if (adapter->port->address.roce_version == RCX_ROCE_V2) {
        rcx_command_set(command, ADS_UDP_SPORT, route.dlid);
        rcx_command_set(command, ADS_DSCP, route.grh.traffic_class >> 2);
    } else {
        rcx_command_set(command, ADS_TCLASS, route.grh.traffic_class);
    }
    return UCS_OK;
}

static ucs_status_t set_path(const rcx_adapter_t *adapter, const rcx_path_t *path,
                             rcx_command_t *command, rcx_fault_t *fault)
{
    const struct ibv_ah_attr *route = &path->route;

    rcx_command_set(command, ADS_VHCA_PORT_NUM, route->port_num);
    if (route->is_global) {
        rcx_field_copy(command->words, ADS_RGID_RIP, route->grh.dgid.raw);
        rcx_command_set(command, ADS_SRC_ADDR_INDEX, route->grh.sgid_index);
        rcx_command_set(command, ADS_HOP_LIMIT, route->grh.hop_limit);
    }
    if (adapter->port->address.ethernet)
        return set_ethernet_path(adapter, path, command, fault);

    rcx_command_set(command, ADS_GRH, route->is_global);
    rcx_command_set(command, ADS_TCLASS, route->grh.traffic_class);
    rcx_command_set(command, ADS_RLID, route->dlid);
    rcx_command_set(command, ADS_MLID, route->src_path_bits);
    rcx_command_set(command, ADS_SL, route->sl);
    return UCS_OK;
}

static ucs_status_t move_to_rtr(const rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_link_t *link,
                                rcx_fault_t *fault)
{
    enum {
        OPTIONAL_LAG_PORT = 1 << 15
    };
    const rcx_caps_t *caps = adapter->caps;
    rcx_ordering_t ordering = link->reliability.ordering;
    bool receives = qp->service == RCX_SERVICE_RC;
    bool chooses_port = caps->qp_chooses_port && !link->on_any_port;
    rcx_command_t command = rcx_command(RCX_CMD_INIT2RTR_QP, "INIT2RTR_QP", RCX_CMD_CONTEXT_SIZE);

    rcx_command_set(&command, QPC_DP_ORDERING_0, ordering.level == RCX_UNORDERED_RDMA);
    rcx_command_set(&command, QPC_DP_ORDERING_1, ordering.level == RCX_UNORDERED_ALL);
    rcx_command_set(&command, QPC_DP_ORDERING_FORCE, ordering.forced);
    rcx_command_set(&command, CMD_ECE, link->reliability.ece.word);
    rcx_command_set(&command, QPC_MTU, link->path.mtu);
    rcx_command_set(&command, QPC_LOG_MSG_MAX, rcx_log2(adapter->port->max_message));
    rcx_command_set(&command, QPC_RRE_RWE_RAE, receives ? ALL_RIGHTS : ATOMIC_RIGHT);
    rcx_command_set(&command, QPC_ATOMIC_MODE, rcx_devx_atomic_mode(caps));
    rcx_command_set(&command, CMD_OPT_PARAM_MASK,
                    (receives ? OPTIONAL_RIGHTS : OPTIONAL_ATOMIC_RIGHT) |
                        (chooses_port ? OPTIONAL_LAG_PORT : 0));
    if (chooses_port)
        rcx_command_set(&command, QPC_LAG_TX_PORT_AFFINITY,
                        1 + link->path.index % rcx_max(caps->lag_ports, 1));
    if (!receives) {
        rcx_command_set(&command, QPC_PM_STATE, MIGRATED);
        rcx_command_set(&command, adapter->port->address.ethernet ? ADS_ETH_PRIO : ADS_SL,
                        link->path.route.sl);
        return rcx_devx_modify(&qp->handle, &command, fault);
    }

    rcx_command_set(&command, QPC_REMOTE_QPN, link->peer_qpn);
    rcx_command_set(&command, QPC_LOG_RRA_MAX, rcx_log2(link->reliability.reads));
    rcx_command_set(&command, QPC_MIN_RNR_NAK, link->reliability.rnr_timer);

    ucs_status_t status = set_path(adapter, &link->path, &command, fault);
    return status != UCS_OK ? status : rcx_devx_modify(&qp->handle, &command, fault);
}

ucs_status_t rcx_devx_connect_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_link_t *link,
                                 rcx_fault_t *fault)
{
    const rcx_reliability_t *reliability = &link->reliability;
    rcx_command_t command = rcx_command(RCX_CMD_RTR2RTS_QP, "RTR2RTS_QP", RCX_CMD_CONTEXT_SIZE);
    ucs_status_t status = move_to_rtr(adapter, qp, link, fault);

    if (qp->service == RCX_SERVICE_DC)
        rcx_command_set(&command, QPC_PM_STATE, MIGRATED);
    rcx_command_set(&command, QPC_LOG_SRA_MAX, rcx_log2(reliability->reads));
    rcx_command_set(&command, QPC_RETRY_COUNT, reliability->retries);
    rcx_command_set(&command, QPC_RNR_RETRY, reliability->rnr_retries);
    rcx_command_set(&command, QPC_LOG_ACK_REQ_FREQ, reliability->log_ack_frequency);
    rcx_command_set(&command, ADS_ACK_TIMEOUT, reliability->timeout);
    rcx_command_set(&command, ADS_LOG_RTM, reliability->log_backoff);
    return status != UCS_OK ? status : rcx_devx_modify(&qp->handle, &command, fault);
}

ucs_status_t rcx_devx_halt_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault)
{
    rcx_command_t command = rcx_command(RCX_CMD_2ERR_QP, "2ERR_QP", RCX_CMD_HEADER_SIZE);

    (void)adapter;
    return rcx_devx_modify(&qp->handle, &command, fault);
}

void rcx_devx_destroy_qp(rcx_adapter_t *adapter, rcx_qp_t *qp)
{
    if (qp->serial != 0)
        rcx_devx_unsubscribe_qp(adapter, qp);
    adapter->qps -= qp->handle.object != NULL;
    rcx_devx_destroy(adapter, &qp->handle);
    *qp = (rcx_qp_t){0};
}
