/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes a DC target with firmware commands. */
#include "uct/ib/mlx5/dev/devx.h"

/* The adapter reads the data of a rendezvous through initiators of its own. */
static ucs_status_t prepare_for_rendezvous(const rcx_port_t *port, const rcx_dct_spec_t *spec,
                                           rcx_fault_t *fault)
{
    rcx_command_t command = rcx_command(RCX_CMD_SET_XRQ_DC_PARAMS_ENTRY, "SET_XRQ_DC_PARAMS_ENTRY",
                                        RCX_CMD_XRQ_DC_PARAMS_SIZE);

    rcx_command_set(&command, XRQ_DC_DC_ACCESS_KEY, spec->key);
    rcx_command_set(&command, XRQ_DC_ACK_TIMEOUT, spec->reliability.timeout);
    rcx_command_set(&command, XRQ_DC_MTU, port->address.mtu);
    rcx_command_set(&command, XRQ_DC_PKEY_TABLE_INDEX, port->pkey_index);
    rcx_command_set(&command, XRQ_DC_SL, port->service_level);
    rcx_command_set(&command, XRQ_DC_REVERSE_SL, spec->reverse_sl);
    rcx_command_set(&command, XRQ_DC_CNAK_REVERSE_SL, spec->reverse_sl);
    return rcx_devx_modify(&spec->srq->handle, &command, fault);
}

/* The way back to an initiator. */
static void set_path(const rcx_port_t *port, rcx_command_t *command)
{
    rcx_command_set(command, DCTC_MTU, port->address.mtu);
    rcx_command_set(command, DCTC_PKEY_INDEX, port->pkey_index);
    rcx_command_set(command, DCTC_MY_ADDR_INDEX, port->gid_index);
    rcx_command_set(command, DCTC_HOP_LIMIT, port->hop_limit);
    rcx_command_set(command, DCTC_TCLASS, port->traffic_class);
    if (port->address.ethernet && port->address.roce_version == RCX_ROCE_V2)
        rcx_command_set(command, DCTC_DSCP, port->traffic_class >> 2);
}

ucs_status_t rcx_devx_create_dct(rcx_adapter_t *adapter, rcx_handle_t *handle,
                                 const rcx_dct_spec_t *spec, rcx_fault_t *fault)
{
    enum {
        ALL_RIGHTS = 7,
        RENDEZVOUS = 1,
        SCATTER_64_BYTES = 2
    };
    rcx_ordering_t ordering = spec->reliability.ordering;
    rcx_command_t command = rcx_command(RCX_CMD_CREATE_DCT, "CREATE_DCT", RCX_CMD_DCT_SIZE);
    ucs_status_t status =
        spec->matches_tags ? prepare_for_rendezvous(adapter->port, spec, fault) : UCS_OK;

    if (status != UCS_OK)
        return status;
    rcx_command_set(&command, DCTC_DC_ACCESS_KEY, spec->key);
    rcx_command_set(&command, DCTC_PD, adapter->devx->pd_number);
    rcx_command_set(&command, DCTC_CQN, spec->cq->handle.number);
    rcx_command_set(&command, DCTC_SRQN_XRQN, spec->srq->handle.number);
    rcx_command_set(&command, DCTC_OFFLOAD_TYPE, spec->matches_tags ? RENDEZVOUS : 0);
    rcx_command_set(&command, DCTC_CS_RES, spec->scatters ? SCATTER_64_BYTES : 0);
    rcx_command_set(&command, DCTC_RRE_RWE_RAE, ALL_RIGHTS);
    rcx_command_set(&command, DCTC_ATOMIC_MODE, rcx_devx_atomic_mode(adapter->caps));
    rcx_command_set(&command, DCTC_COUNTER_SET_ID, adapter->counter_set);
    rcx_command_set(&command, DCTC_MIN_RNR_NAK, spec->reliability.rnr_timer);
    rcx_command_set(&command, DCTC_DP_ORDERING_0, ordering.level == RCX_UNORDERED_RDMA);
    rcx_command_set(&command, DCTC_DP_ORDERING_1, ordering.level == RCX_UNORDERED_ALL);
    rcx_command_set(&command, DCTC_DP_ORDERING_FORCE, ordering.forced);
    rcx_command_set(&command, DCTC_ECE, spec->reliability.ece.word);
    rcx_command_set(&command, DCTC_FORCE_FULL_HANDSHAKE, spec->full_handshake);
    rcx_command_set(&command, DCTC_PORT, spec->port);
    set_path(adapter->port, &command);
    return rcx_devx_create(adapter, &command, handle, rcx_adapter_qp_demand(adapter, 0), fault);
}
