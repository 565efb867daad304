/* SPDX-License-Identifier: BSD-3-Clause */
/* What becomes of an endpoint and its requests when a CQE reports an error. */
#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/rc/tags.h"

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

static ucs_status_t halt_qps(rcx_ep_t *ep)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_adapter_t *adapter = &iface->adapter;
    rcx_fault_t fault;

    if (ep->halted)
        return UCS_OK;

    ucs_status_t status = adapter->driver->halt_qp(adapter, &ep->qp, &fault);
    if (status == UCS_OK && ep->tag_qp != NULL)
        status = adapter->driver->halt_qp(adapter, ep->tag_qp, &fault);
    /* After a reported failure, a device that no longer answers is no news. */
    if (status != UCS_OK)
        ucs_log(ep->error_reported ? UCS_LOG_LEVEL_DEBUG : UCS_LOG_LEVEL_ERROR,
                "rcx: %s: cannot stop QP 0x%x: %s", iface->port.name, ep->qp.handle.number,
                fault.text);
    ep->halted = status == UCS_OK;
    return status;
}

static void stop_posting(rcx_ep_t *ep, ucs_status_t reason)
{
    if (ep->error == UCS_OK)
        ep->error = reason;
    rcx_ep_drop_batch(ep, reason);
    rcx_ep_revoke_budget(ep);
    rcx_ep_pay_debts(ep);
}

ucs_status_t rcx_ep_halt(rcx_ep_t *ep, ucs_status_t reason)
{
    stop_posting(ep, reason);
    return halt_qps(ep);
}

/* The endpoint learns of it as it would of any failure: from the CQE of a flushed request. */
ucs_status_t rcx_ep_invalidate(uct_ep_h tl_ep)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    ep->invalidated = true;
    return halt_qps(ep);
}

void rcx_ep_fail_ops(rcx_ep_t *ep, ucs_status_t status)
{
    rcx_ep_complete_ops(ep, UINT64_MAX, NULL, status);
    if (ep->rendezvous_sent != 0)
        rcx_rendezvous_end_all(ep, 0, status);
}

/* A failure, from its CQE until its handler has run. */
struct rcx_failure {
    rcx_ep_t *ep;
    ucs_status_t status;
    uint64_t position; /* requests complete in order, so those before this have succeeded */
    rcx_diagnosis_t *diagnosis;
    const rcx_failure_t *outer; /* whose completion called the progress that found this one */
};

/* Each callback may get here again by calling progress, and then does the rest. */
void rcx_iface_finish_failure(rcx_iface_t *iface)
{
    const rcx_failure_t *failure = iface->failure;

    if (failure == NULL)
        return;

    rcx_ep_t *ep = failure->ep;
    if (failure->position != 0)
        rcx_ep_complete_ops(ep, failure->position - 1, NULL, UCS_OK);

    /* UCP posts failed requests again, and its receiver drops those that come after newer ones. */
    const uct_pending_req_t *newest = ep->pending != NULL ? ep->pending_last : NULL;
    rcx_ep_fail_ops(ep, failure->status);
    if (iface->failure != failure)
        return;
    rcx_ep_pending_move_to_end(ep, newest);
    iface->failure = failure->outer;
    if (iface->failure == NULL)
        rcx_iface_drop_chore(iface, RCX_CHORE_FAILING_EP);

    /* A completion may have cancelled or destroyed the endpoint. */
    uct_ep_h to_tell = ep->silenced ? NULL : &ep->public_part;
    ep->silenced = true;
    rcx_report_end(&iface->monitor.reporter, failure->diagnosis, to_tell);
    if (ep->pending != NULL)
        rcx_ep_resume(ep);
}

static void fail(rcx_ep_t *ep, const rcx_cqe_t *cqe, const rcx_wqe_t *wqe, uint64_t position)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    ucs_status_t status = cqe != NULL ? status_of(rcx_cqe_error(cqe)->syndrome) : UCS_ERR_IO_ERROR;
    rcx_diagnosis_t diagnosis = {0};
    rcx_failure_t failure = {ep, status, position, &diagnosis, iface->failure};

    if (!ep->silenced) {
        diagnosis = rcx_diagnose(ep, status, cqe, wqe);
        rcx_report_begin(&iface->monitor.reporter, &diagnosis);
    }

    /* A QP that has reported no error itself may still be using buffers. */
    ep->error_reported = true;
    stop_posting(ep, status);
    if (ep->tag_qp != NULL || cqe == NULL)
        halt_qps(ep);

    iface->failure = &failure;
    rcx_iface_add_chore(iface, RCX_CHORE_FAILING_EP);
    rcx_iface_finish_failure(iface);
}

void rcx_send_failed(rcx_iface_t *iface, rcx_cqe_t cqe)
{
    rcx_ep_t *ep = rcx_iface_find_ep(iface, rcx_cqe_qpn(&cqe));

    if (ep == NULL || rcx_cqe_opcode(&cqe) != MLX5_CQE_REQ_ERR) {
        ucs_error("rcx: %s: unexpected CQE: %s", iface->port.name, rcx_describe_cqe(&cqe).text);
        return;
    }

    ep->heard_from |= ep->txwq.reported != 0 && !ep->error_reported;
    uint64_t position = rcx_txwq_complete(&ep->txwq, rcx_cqe_counter(&cqe));
    if (!ep->error_reported) {
        rcx_wqe_t wqe;

        rcx_txwq_read(&ep->txwq, position, &wqe);
        ep->heard_from |= position != 0;
        fail(ep, &cqe, &wqe, position);
    }
    if (position >= ep->wake_at)
        rcx_ep_wake(ep);
}

void rcx_receive_failed(rcx_iface_t *iface, const rcx_cqe_t *cqe)
{
    rcx_ep_t *ep = rcx_iface_find_ep(iface, rcx_cqe_qpn(cqe));
    uint8_t syndrome = rcx_cqe_error(cqe)->syndrome;

    /* A sender that gives up in mid-message, or a halted QP, only hands a buffer back. */
    if (syndrome == MLX5_CQE_SYNDROME_WR_FLUSH_ERR ||
        syndrome == MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR || ep == NULL || ep->error_reported) {
        ucs_debug("rcx: %s: %s", iface->port.name, rcx_describe_cqe(cqe).text);
        return;
    }
    fail(ep, cqe, NULL, 0);
}

/* Takes the endpoints in turn, since a handler may destroy any of them. */
static rcx_ep_t *next_unfailed(rcx_iface_t *iface, size_t *turns)
{
    rcx_ep_t *found = NULL;

    pthread_mutex_lock(&iface->control_lock);
    for (; found == NULL && *turns != 0 && !ucs_list_is_empty(&iface->endpoints); --*turns) {
        rcx_ep_t *ep = ucs_list_head(&iface->endpoints, rcx_ep_t, in_iface);

        ucs_list_del(&ep->in_iface);
        ucs_list_add_tail(&iface->endpoints, &ep->in_iface);
        if (ep->connected && !ep->error_reported)
            found = ep;
    }
    pthread_mutex_unlock(&iface->control_lock);
    return found;
}

void rcx_iface_fail_all_eps(rcx_iface_t *iface)
{
    rcx_iface_drop_chore(iface, RCX_CHORE_DEVICE_DIED);
    pthread_mutex_lock(&iface->control_lock);
    size_t turns = ucs_list_length(&iface->endpoints);
    pthread_mutex_unlock(&iface->control_lock);

    iface->device_died = iface->failing_all_eps = true;
    if (iface->tags != NULL)
        rcx_tags_stop(iface);
    for (rcx_ep_t *ep; (ep = next_unfailed(iface, &turns)) != NULL;)
        fail(ep, NULL, NULL, 0);
    iface->failing_all_eps = false;
}
