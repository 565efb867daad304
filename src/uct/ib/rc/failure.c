/* SPDX-License-Identifier: BSD-3-Clause */
/* Stops an endpoint, completes its requests, and then calls its error handler. */
#include "uct/ib/rc/failure.h"

#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/proto/batch.h"
#include "uct/ib/proto/flush.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/rc/diagnosis.h"
#include "uct/ib/tag/rendezvous.h"

/* A failure, from its CQE until its handler has run. */
typedef struct rcx_rc_failure {
    rcx_rc_ep_t *ep;
    const rcx_rc_symptom_t *symptom;
    rcx_diagnosis_t *diagnosis;
    const struct rcx_rc_failure *outer; /* whose completion called the progress that found this */
} failure_t;

static ucs_status_t status_of(uint8_t syndrome)
{
    switch (syndrome) {
    case MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR:
    case MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR:
    case MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR:
        return UCS_ERR_ENDPOINT_TIMEOUT;
    case MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR:
    case MLX5_CQE_SYNDROME_REMOTE_OP_ERR:
        return UCS_ERR_CONNECTION_RESET;
    case MLX5_CQE_SYNDROME_WR_FLUSH_ERR:
        return UCS_ERR_CANCELED;
    default:
        return UCS_ERR_IO_ERROR;
    }
}

ucs_status_t rcx_rc_ep_halt_qps(rcx_rc_ep_t *ep)
{
    rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    rcx_fault_t fault;
    ucs_status_t status = rcx_adapter_halt_qp(&iface->adapter, &ep->connection.qp, &fault);

    if (status == UCS_OK && ep->connection.tag_qp != NULL)
        status = rcx_adapter_halt_qp(&iface->adapter, ep->connection.tag_qp, &fault);
    /* After a reported failure, a device that no longer answers is no news. */
    if (status != UCS_OK)
        ucs_log(ep->sq.failed ? UCS_LOG_LEVEL_DEBUG : UCS_LOG_LEVEL_ERROR,
                "rcx: %s: cannot stop QP 0x%x: %s", iface->port.name,
                ep->connection.qp.handle.number, fault.text);
    return status;
}

void rcx_rc_ep_stop(rcx_rc_ep_t *ep, ucs_status_t reason)
{
    if (ep->error == UCS_OK)
        ep->error = reason;
    rcx_sender_stop(&ep->sender,
                    rcx_rc_ep_state(ep) == RCX_EP_FAILING ? UCS_ERR_NO_RESOURCE : ep->error,
                    reason);
}

void rcx_rc_ep_end_requests(rcx_rc_ep_t *ep, ucs_status_t status)
{
    rcx_sq_complete_ops(&ep->sq, UINT64_MAX, NULL, status);
    rcx_rendezvous_end_all(rcx_rc_ep_iface(ep)->tags, &ep->tag_peer, 0, status);
}

ucs_status_t rcx_rc_ep_invalidate(uct_ep_h tl_ep)
{
    rcx_rc_ep_apply(rcx_rc_ep_of(tl_ep), RCX_EP_INVALIDATE);
    return rcx_rc_ep_halt_qps(rcx_rc_ep_of(tl_ep));
}

ucs_status_t rcx_rc_cancel(rcx_sender_t *sender)
{
    rcx_rc_ep_t *ep = rcx_container_of(sender, rcx_rc_ep_t, sender);

    rcx_batch_drop(sender, UCS_ERR_CANCELED);
    if (!rcx_sender_start_flush(sender) && ep->tag_peer.rendezvous_sent == 0)
        return UCS_OK;

    if (rcx_rc_ep_apply(ep, RCX_EP_CANCEL))
        rcx_rc_ep_stop(ep, UCS_ERR_CANCELED);

    ucs_status_t status = rcx_rc_ep_halt_qps(ep);
    /* A rendezvous outlasts its WQE, and ends with the first error CQE: make sure of one. */
    if (ep->tag_peer.rendezvous_sent != 0)
        rcx_sq_post_nop(&ep->sq);
    return status == UCS_OK ? UCS_INPROGRESS : status;
}

/* Each callback may get here again by calling progress, and then does the rest. */
void rcx_rc_finish_failure(rcx_iface_t *iface)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);
    const failure_t *failure = rc->failure;
    rcx_rc_ep_t *ep = failure->ep;

    /* Requests complete in order, so those before the one that failed have succeeded. */
    if (failure->symptom->position != 0)
        rcx_sq_complete_ops(&ep->sq, failure->symptom->position - 1, NULL, UCS_OK);

    rcx_pending_t *pending = &ep->sender.pending;
    const uct_pending_req_t *newest = pending->first != NULL ? pending->last : NULL;
    rcx_rc_ep_end_requests(ep, failure->symptom->status);
    if (rc->failure != failure)
        return;
    rc->failure = failure->outer;
    if (rc->failure == NULL)
        rcx_task_drop(&iface->slow, RCX_TASK_FAILING_EP);

    /* UCP posts failed requests again, and its receiver drops those that come after newer ones. */
    rcx_pending_move_to_end(pending, newest);

    /* A completion may have cancelled or destroyed the endpoint. */
    bool tell = rcx_rc_ep_apply(ep, RCX_EP_TELL);
    if (tell)
        rcx_rc_ep_stop(ep, ep->error);
    rcx_report_end(&iface->monitor.reporter, failure->diagnosis, tell ? &ep->public_part : NULL);
    if (pending->first != NULL)
        rcx_sender_resume(&ep->sender.user);
}

/* False if the endpoint was past failing. */
static bool fail(rcx_rc_ep_t *ep, rcx_rc_symptom_t symptom)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(rcx_rc_ep_iface(ep));
    rcx_ep_state_t was;

    if (!rcx_ep_transition(&ep->state, RCX_EP_ERROR, &was))
        return false;

    rcx_diagnosis_t diagnosis = {0};
    symptom.invalidated = was == RCX_EP_INVALIDATED;
    if (was != RCX_EP_CANCELLED) {
        diagnosis = rcx_rc_diagnose(ep, &symptom);
        rcx_report_begin(&rc->common.monitor.reporter, &diagnosis);
    }

    rcx_sq_note_failure(&ep->sq);
    rcx_rc_ep_stop(ep, symptom.status);
    /* A QP that has reported no error itself may still be using buffers. */
    if (ep->connection.tag_qp != NULL || symptom.cqe == NULL)
        rcx_rc_ep_halt_qps(ep);

    failure_t failure = {ep, &symptom, &diagnosis, rc->failure};
    rc->failure = &failure;
    rcx_task_add(&rc->common.slow, RCX_TASK_FAILING_EP);
    rcx_rc_finish_failure(&rc->common);
    return true;
}

void rcx_rc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position)
{
    fail(rcx_container_of(sq, rcx_rc_ep_t, sq),
         (rcx_rc_symptom_t){status_of(rcx_cqe_error(cqe)->syndrome), cqe, .of_send = true,
                            .position = position});
}

void rcx_rc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_receiving(rx, cqe);
    uint8_t syndrome = rcx_cqe_error(cqe)->syndrome;

    /* A sender that gives up in mid-message, or a halted QP, only hands a buffer back. */
    if (syndrome == MLX5_CQE_SYNDROME_WR_FLUSH_ERR ||
        syndrome == MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR || ep == NULL ||
        !fail(ep, (rcx_rc_symptom_t){.status = status_of(syndrome), .cqe = cqe}))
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
        if (rcx_rc_ep_state(ep) != RCX_EP_NEW)
            found = ep;
    }
    pthread_mutex_unlock(&rc->lock);
    return found;
}

void rcx_rc_fail_all_eps(rcx_iface_t *iface)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);

    pthread_mutex_lock(&rc->lock);
    size_t turns = ucs_list_length(&rc->endpoints);
    pthread_mutex_unlock(&rc->lock);

    for (rcx_rc_ep_t *ep; (ep = next_connected(rc, &turns)) != NULL;)
        fail(ep, (rcx_rc_symptom_t){.status = UCS_ERR_IO_ERROR});
}
