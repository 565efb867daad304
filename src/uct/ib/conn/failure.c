/* SPDX-License-Identifier: BSD-3-Clause */
/* Stops an endpoint, completes its requests, and then calls its error handler. */
#include "uct/ib/conn/failure.h"

#include "uct/abi/handler.h"
#include "uct/ib/proto/batch.h"
#include "uct/ib/proto/flush.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/tag/rendezvous.h"

/* A failure, from its CQE until its handler has run. */
typedef struct rcx_failure {
    rcx_conn_t *conn;
    const rcx_symptom_t *symptom;
    rcx_diagnosis_t *diagnosis;
    const struct rcx_failure *outer; /* whose completion called the progress that found this */
} failure_t;

ucs_status_t rcx_status_of(const rcx_cqe_t *cqe)
{
    switch (rcx_cqe_error(cqe)->syndrome) {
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

ucs_status_t rcx_conn_halt(rcx_conn_t *conn)
{
    rcx_iface_t *iface = rcx_conn_iface(conn);
    rcx_fault_t fault;
    ucs_status_t status = iface->transport->halt(&conn->sender, &fault);

    /* After a reported failure, a device that no longer answers is no news. */
    if (status != UCS_OK)
        ucs_log(conn->has_failed ? UCS_LOG_LEVEL_DEBUG : UCS_LOG_LEVEL_ERROR,
                "rcx: %s: cannot stop QP 0x%x: %s", iface->port.name,
                be32toh(conn->sender.sq->txwq.qpn_word) >> 8, fault.text);
    return status;
}

void rcx_conn_stop(rcx_conn_t *conn, ucs_status_t reason)
{
    if (conn->error == UCS_OK)
        conn->error = reason;
    rcx_sender_stop(&conn->sender,
                    rcx_conn_state(conn) == RCX_EP_FAILING ? UCS_ERR_NO_RESOURCE : conn->error,
                    reason);
}

void rcx_conn_end_requests(rcx_conn_t *conn, ucs_status_t status)
{
    rcx_sq_complete_ops(conn->sender.sq, UINT64_MAX, NULL, status);
    rcx_rendezvous_end_all(rcx_conn_iface(conn)->tags, &conn->tag_peer, 0, status);
}

ucs_status_t rcx_conn_invalidate(rcx_conn_t *conn)
{
    rcx_conn_apply(conn, RCX_EP_INVALIDATE);
    return rcx_conn_halt(conn);
}

ucs_status_t rcx_conn_flush(rcx_conn_t *conn, unsigned flags, uct_completion_t *comp)
{
    if (rcx_unlikely(conn->has_failed))
        rcx_handler_note_flush(flags);
    return rcx_sender_flush(&conn->sender, flags, comp);
}

void rcx_conn_rewind(rcx_sender_t *sender, uint64_t position)
{
    rcx_conn_t *conn = rcx_conn_of(sender);

    rcx_rendezvous_end_all(rcx_conn_iface(conn)->tags, &conn->tag_peer,
                           conn->tag_peer.origin + position, UCS_OK);
}

ucs_status_t rcx_conn_cancel(rcx_sender_t *sender)
{
    rcx_conn_t *conn = rcx_conn_of(sender);

    rcx_batch_drop(sender, UCS_ERR_CANCELED);
    if (!rcx_sender_start_flush(sender) && conn->tag_peer.rendezvous_sent == 0)
        return UCS_OK;

    if (rcx_conn_apply(conn, RCX_EP_CANCEL))
        rcx_conn_stop(conn, UCS_ERR_CANCELED);

    if (sender->sq->vacant) {
        /* Only rendezvous are left. Whoever lends the queues ends them, from progress. */
        rcx_sq_wait(sender->sq, &sender->user);
        return UCS_OK;
    }

    ucs_status_t status = rcx_conn_halt(conn);
    /* A rendezvous outlasts its WQE, and ends with the first error CQE: make sure of one. */
    if (conn->tag_peer.rendezvous_sent != 0)
        rcx_sq_post_nop(conn->sender.sq);
    return status == UCS_OK ? UCS_INPROGRESS : status;
}

/* Each callback may get here again by calling progress, and then does the rest. */
void rcx_finish_failure(rcx_iface_t *iface)
{
    const failure_t *failure = iface->failure;
    rcx_conn_t *conn = failure->conn;

    /* Requests complete in order, so those before the one that failed have succeeded. */
    if (failure->symptom->position != 0)
        rcx_sq_complete_ops(conn->sender.sq, failure->symptom->position - 1, NULL, UCS_OK);

    rcx_pending_t *pending = &conn->sender.pending;
    const uct_pending_req_t *newest = pending->first != NULL ? pending->last : NULL;
    rcx_conn_end_requests(conn, failure->symptom->status);
    if (iface->failure != failure)
        return;
    iface->failure = failure->outer;
    if (iface->failure == NULL)
        rcx_task_drop(&iface->slow, RCX_TASK_FAILING_EP);

    /* UCP posts failed requests again, and its receiver drops those that come after newer ones. */
    rcx_pending_move_to_end(pending, newest);

    /* A completion may have cancelled or destroyed the endpoint. */
    bool tell = rcx_conn_apply(conn, RCX_EP_TELL);
    if (tell)
        rcx_conn_stop(conn, conn->error);
    rcx_report_end(&iface->monitor.reporter, failure->diagnosis, tell ? conn->ep : NULL);
    if (pending->first != NULL)
        rcx_sender_resume(&conn->sender.user);
}

bool rcx_conn_fail(rcx_conn_t *conn, rcx_symptom_t symptom)
{
    rcx_iface_t *iface = rcx_conn_iface(conn);
    rcx_ep_state_t was;

    if (!rcx_ep_transition(&conn->state, RCX_EP_ERROR, &was))
        return false;

    rcx_diagnosis_t diagnosis = {0};
    symptom.invalidated = was == RCX_EP_INVALIDATED;
    if (was != RCX_EP_CANCELLED) {
        iface->failed_eps++;
        diagnosis = rcx_diagnose(conn, &symptom);
        rcx_report_begin(&iface->monitor.reporter, &diagnosis);
    }

    conn->has_failed = true;
    if (!conn->sender.sq->vacant)
        rcx_sq_note_failure(conn->sender.sq);
    rcx_conn_stop(conn, symptom.status);
    /* A QP that has reported no error itself may still be using buffers. */
    if (iface->tags != NULL || symptom.cqe == NULL)
        rcx_conn_halt(conn);

    failure_t failure = {conn, &symptom, &diagnosis, iface->failure};
    iface->failure = &failure;
    rcx_task_add(&iface->slow, RCX_TASK_FAILING_EP);
    rcx_finish_failure(iface);
    return true;
}
