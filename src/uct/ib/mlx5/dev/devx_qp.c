/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and connects QPs with firmware commands. */
#include "uct/ib/mlx5/dev/devx.h"

#include <errno.h>

enum {
    MIGRATED = 3,
    WRITE_RIGHT = 2,
    ALL_RIGHTS = 7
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
        RENDEZVOUS = 1
    };
    rcx_command_t command = rcx_command(RCX_CMD_CREATE_QP, "CREATE_QP", RCX_CMD_CONTEXT_SIZE);

    rcx_command_set(&command, QP_MIGRATION_STATE, MIGRATED);
    rcx_command_set(&command, QP_PD, devx->pd_number);
    rcx_command_set(&command, QP_UAR, devx->uar->page->page_id);
    rcx_command_set(&command, QP_USER_INDEX, NO_USER_INDEX);
    rcx_command_set(&command, QP_TIMESTAMP_FORMAT, DEFAULT_TIMESTAMPS);
    rcx_command_set(&command, QP_SEND_CQ, spec->send_cq->handle.number);
    rcx_command_set(&command, QP_RECEIVE_CQ, spec->receive_cq->handle.number);
    rcx_command_set(&command, QP_RECEIVE_QUEUE_TYPE, SHARED_QUEUE);
    rcx_command_set(&command, QP_RECEIVE_QUEUE, spec->srq->handle.number);
    /* Receives count the size in steps of 32 bytes; responses repeat that in both nibbles. */
    rcx_command_set(&command, QP_SCATTER_RECEIVES, spec->scatter_receives / 32);
    rcx_command_set(&command, QP_SCATTER_RESPONSES, spec->scatter_responses / 32 * 0x11UL);
    rcx_command_set(&command, QP_RECORD_UMEM, rcx_pinned_umem_id(handle->dbrec));
    rcx_command_set(&command, QP_RECORD_OFFSET, rcx_pinned_offset(handle->dbrec));

    if (spec->bbs != 0) {
        rcx_command_set(&command, QP_LOG_SEND_SIZE, rcx_log2(spec->bbs));
        rcx_command_set(&command, QP_RING_UMEM, rcx_pinned_umem_id(handle->ring));
        rcx_command_set(&command, QP_RING_OFFSET, rcx_pinned_offset(handle->ring));
    } else {
        rcx_command_set(&command, QP_NO_SEND_RING, 1);
        rcx_command_set(&command, QP_OFFLOAD, RENDEZVOUS);
        /* The firmware wants a valid umem even where it reads none. */
        rcx_command_set(&command, QP_RING_UMEM, rcx_pinned_umem_id(handle->dbrec));
    }
    return command;
}

static ucs_status_t move_to_init(const rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault)
{
    rcx_command_t command = rcx_command(RCX_CMD_RESET_TO_INIT, "RST2INIT_QP", RCX_CMD_CONTEXT_SIZE);

    rcx_command_set(&command, QP_MIGRATION_STATE, MIGRATED);
    rcx_command_set(&command, QP_COUNTER_SET, adapter->counter_set);
    rcx_command_set(&command, QP_REMOTE_RIGHTS, WRITE_RIGHT);
    rcx_command_set(&command, PATH_PORT, adapter->port->number);
    rcx_command_set(&command, PATH_PKEY_INDEX, adapter->port->pkey_index);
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
    status = rcx_devx_create(adapter, &command, handle, rcx_adapter_qp_demand(adapter, 0), fault);
    if (status != UCS_OK)
        return status;
    adapter->qps++;

    if (spec->bbs != 0) {
        rcx_txwq_memory_t memory = {(rcx_bb_t *)handle->ring.address, spec->bbs,
                                    (volatile __be32 *)handle->dbrec.address + MLX5_SND_DBR,
                                    handle->number};

        rcx_txwq_init(txwq, &memory, &devx->uar->doorbell);
    }
    status = rcx_devx_subscribe_qp(adapter, qp, fault);
    return status != UCS_OK ? status : move_to_init(adapter, qp, fault);
}

/* Only the kernel can resolve the peer's MAC address, and it does so for an address handle. */
static ucs_status_t set_ethernet_path(const rcx_adapter_t *adapter, const rcx_path_t *path,
                                      rcx_command_t *command, rcx_fault_t *fault)
{
    struct ibv_ah_attr route = path->route;
    struct ibv_ah *handle = ibv_create_ah(adapter->md->pd, &route);
    struct mlx5dv_ah inside = {0};

    if (handle == NULL)
        return rcx_fail_call(fault, "resolving the peer's MAC address (ibv_create_ah)", errno,
                             (rcx_demand_t){0});

    int error = mlx5dv_init_obj(&(struct mlx5dv_obj){.ah = {handle, &inside}}, MLX5DV_OBJ_AH);
    if (error == 0)
        rcx_field_copy(command->words, PATH_MAC, inside.av->rmac);
    ibv_destroy_ah(handle);
    if (error != 0)
        return rcx_fail_call(fault, "mlx5dv_init_obj", error, (rcx_demand_t){0});

    rcx_command_set(command, PATH_ETHERNET_PRIORITY, route.sl);
    if (adapter->port->address.roce_version == RCX_ROCE_V2) {
        rcx_command_set(command, PATH_UDP_PORT, route.dlid);
        rcx_command_set(command, PATH_DSCP, route.grh.traffic_class >> 2);
    } else {
        rcx_command_set(command, PATH_TRAFFIC_CLASS, route.grh.traffic_class);
    }
    return UCS_OK;
}

static ucs_status_t set_path(const rcx_adapter_t *adapter, const rcx_path_t *path,
                             rcx_command_t *command, rcx_fault_t *fault)
{
    const struct ibv_ah_attr *route = &path->route;

    rcx_command_set(command, PATH_PORT, route->port_num);
    if (route->is_global) {
        rcx_field_copy(command->words, PATH_GID, route->grh.dgid.raw);
        rcx_command_set(command, PATH_GID_INDEX, route->grh.sgid_index);
        rcx_command_set(command, PATH_HOP_LIMIT, route->grh.hop_limit);
    }
    if (adapter->port->address.ethernet)
        return set_ethernet_path(adapter, path, command, fault);

    rcx_command_set(command, PATH_GLOBAL, route->is_global);
    rcx_command_set(command, PATH_TRAFFIC_CLASS, route->grh.traffic_class);
    rcx_command_set(command, PATH_LID, route->dlid);
    rcx_command_set(command, PATH_SOURCE_BITS, route->src_path_bits);
    rcx_command_set(command, PATH_SERVICE_LEVEL, route->sl);
    return UCS_OK;
}

static ucs_status_t move_to_rtr(const rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_link_t *link,
                                rcx_fault_t *fault)
{
    enum {
        OPTIONAL_RIGHTS = 7 << 1,
        OPTIONAL_LAG_PORT = 1 << 15
    };
    enum {
        PLAIN_ATOMICS = 1,
        ATOMICS_UP_TO_8_BYTES = 3
    };
    const rcx_caps_t *caps = adapter->caps;
    rcx_command_t command = rcx_command(RCX_CMD_INIT_TO_RTR, "INIT2RTR_QP", RCX_CMD_CONTEXT_SIZE);

    rcx_command_set(&command, QP_PEER, link->peer_qpn);
    rcx_command_set(&command, QP_UNORDERED_RDMA, link->reliability.unordered_rdma);
    rcx_command_set(&command, QP_MTU, link->path.mtu);
    rcx_command_set(&command, QP_LOG_MAX_MESSAGE, rcx_log2(adapter->port->max_message));
    rcx_command_set(&command, QP_LOG_READS_IN, rcx_log2(link->reliability.reads));
    rcx_command_set(&command, QP_RNR_TIMER, link->reliability.rnr_timer);
    rcx_command_set(&command, QP_REMOTE_RIGHTS, ALL_RIGHTS);
    rcx_command_set(&command, QP_ATOMIC_MODE,
                    caps->atomics.masked_sizes != 0 ? ATOMICS_UP_TO_8_BYTES : PLAIN_ATOMICS);
    rcx_command_set(&command, QP_OPTIONAL_FIELDS,
                    OPTIONAL_RIGHTS | (caps->lag_ports != 0 ? OPTIONAL_LAG_PORT : 0));
    if (caps->lag_ports != 0)
        rcx_command_set(&command, QP_LAG_PORT, 1 + link->path.index % caps->lag_ports);

    ucs_status_t status = set_path(adapter, &link->path, &command, fault);
    return status != UCS_OK ? status : rcx_devx_modify(&qp->handle, &command, fault);
}

ucs_status_t rcx_devx_connect_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_link_t *link,
                                 rcx_fault_t *fault)
{
    const rcx_reliability_t *reliability = &link->reliability;
    rcx_command_t command = rcx_command(RCX_CMD_RTR_TO_RTS, "RTR2RTS_QP", RCX_CMD_CONTEXT_SIZE);
    ucs_status_t status = move_to_rtr(adapter, qp, link, fault);

    rcx_command_set(&command, QP_LOG_READS_OUT, rcx_log2(reliability->reads));
    rcx_command_set(&command, QP_RETRIES, reliability->retries);
    rcx_command_set(&command, QP_RNR_RETRIES, reliability->rnr_retries);
    rcx_command_set(&command, QP_LOG_ACK_FREQUENCY, reliability->log_ack_frequency);
    rcx_command_set(&command, PATH_ACK_TIMEOUT, reliability->timeout);
    rcx_command_set(&command, PATH_LOG_BACKOFF, reliability->log_backoff);
    return status != UCS_OK ? status : rcx_devx_modify(&qp->handle, &command, fault);
}

ucs_status_t rcx_devx_halt_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault)
{
    rcx_command_t command = rcx_command(RCX_CMD_TO_ERROR, "2ERR_QP", RCX_CMD_HEADER_SIZE);

    (void)adapter;
    return rcx_devx_modify(&qp->handle, &command, fault);
}

void rcx_devx_destroy_qp(rcx_adapter_t *adapter, rcx_qp_t *qp)
{
    bool existed = qp->handle.object != NULL;

    rcx_devx_destroy(adapter, &qp->handle);
    if (existed) {
        rcx_devx_take_queue_events(adapter);
        adapter->qps--;
    }
    *qp = (rcx_qp_t){0};
}
