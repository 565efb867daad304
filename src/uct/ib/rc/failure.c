/* SPDX-License-Identifier: BSD-3-Clause */
/* Leads from an error CQE, or a breakdown, to the endpoints that fail. */
#include "uct/ib/rc/failure.h"

#include "uct/ib/conn/failure.h"
#include "uct/ib/mlx5/dev/describe.h"

ucs_status_t rcx_rc_halt(rcx_sender_t *sender, rcx_fault_t *fault)
{
    rcx_rc_ep_t *ep = rcx_container_of(sender, rcx_rc_ep_t, conn.sender);
    rcx_adapter_t *adapter = &rcx_rc_ep_iface(ep)->adapter;
    ucs_status_t status = rcx_adapter_halt_qp(adapter, &ep->qps.qp, fault);

    if (status == UCS_OK && ep->qps.tag_qp != NULL)
        status = rcx_adapter_halt_qp(adapter, ep->qps.tag_qp, fault);
    return status;
}

void rcx_rc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position)
{
    rcx_conn_fail(&rcx_container_of(sq, rcx_rc_ep_t, sq)->conn,
                  (rcx_symptom_t){rcx_status_of(cqe), cqe, .of_send = true, .position = position,
                                  .acknowledged = position != 0});
}

void rcx_rc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_receiving(rx, cqe);
    uint8_t syndrome = rcx_cqe_error(cqe)->syndrome;

    /* A sender that gives up in mid-message, or a halted QP, only hands a buffer back. */
    if (syndrome == MLX5_CQE_SYNDROME_WR_FLUSH_ERR ||
        syndrome == MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR || ep == NULL ||
        !rcx_conn_fail(&ep->conn, (rcx_symptom_t){.status = rcx_status_of(cqe), .cqe = cqe}))
        ucs_debug("rcx: %s: %s", rcx_rx_name(rx), rcx_describe_cqe(cqe).text);
}

/* Takes the endpoints in turn, since a handler may destroy any of them. */
static rcx_rc_ep_t *next_connected(rcx_rc_iface_t *rc, size_t *turns)
{
    rcx_rc_ep_t *found = NULL;

    pthread_mutex_lock(&rc->lock);
    for (; found == NULL && *turns != 0 && !rcx_list_is_empty(&rc->endpoints); --*turns) {
        rcx_rc_ep_t *ep = rcx_list_take_first(&rc->endpoints, rcx_rc_ep_t, link);

        ucs_list_add_tail(&rc->endpoints, &ep->link);
        if (rcx_conn_state(&ep->conn) != RCX_EP_NEW)
            found = ep;
    }
    pthread_mutex_unlock(&rc->lock);
    return found;
}

void rcx_rc_fail_all_eps(rcx_iface_t *iface)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);
    rcx_fault_t breakdown;

    rcx_monitor_check(&iface->monitor, &breakdown);
    pthread_mutex_lock(&rc->lock);
    size_t turns = ucs_list_length(&rc->endpoints);
    pthread_mutex_unlock(&rc->lock);

    for (rcx_rc_ep_t *ep; (ep = next_connected(rc, &turns)) != NULL;)
        rcx_conn_fail(&ep->conn, (rcx_symptom_t){.status = UCS_ERR_IO_ERROR, .fault = &breakdown});
}
