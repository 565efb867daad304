/* SPDX-License-Identifier: BSD-3-Clause */
/* A DCI in error flushes all its requests, and those are all of one connection. */
#include "uct/ib/dc/failure.h"

#include "uct/ib/dc/lend.h"

ucs_status_t rcx_dc_halt(rcx_sender_t *sender, rcx_fault_t *fault)
{
    rcx_dci_t *dci = rcx_dc_conn_dci(rcx_dc_conn_of(sender));

    if (dci == NULL)
        return UCS_OK;
    rcx_dci_touch(dci);
    return rcx_adapter_halt_qp(sender->proto->tx->adapter, &dci->qp, fault);
}

static void fail(rcx_dc_conn_t *conn, rcx_symptom_t symptom)
{
    const rcx_dc_ep_t *ep = rcx_dc_ep_of(conn->common.ep);

    conn->common.peer_qpn = rcx_av_dct(conn->av.local);
    conn->common.sender.peer.address =
        rcx_dc_address_in(&rcx_conn_iface(&conn->common)->port, &conn->av);
    conn->needs_verdict = false;
    rcx_dc_forget_request(conn);
    symptom.acknowledged |= ep != NULL && ep->was_acknowledged;
    rcx_conn_fail(&conn->common, symptom);
}

void rcx_dc_fail_for(rcx_dc_conn_t *conn, const rcx_fault_t *fault)
{
    fail(conn, (rcx_symptom_t){.status = UCS_ERR_IO_ERROR, .fault = fault});
}

void rcx_dc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position)
{
    rcx_dci_t *dci = rcx_dci_of(sq);
    bool is_first = !sq->failed;

    rcx_sq_note_failure(sq);
    if (!is_first)
        return;
    rcx_dc_recall(dci);
    if (dci->conn != NULL)
        fail(dci->conn,
             (rcx_symptom_t){rcx_status_of(cqe), cqe, .of_send = true, .position = position,
                             .acknowledged = position != dci->lent_at});
}

/* An endpoint without a connection has lost nothing. It fails when it next posts. */
void rcx_dc_fail_all_eps(rcx_iface_t *iface)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);
    rcx_fault_t breakdown;
    UCS_LIST_HEAD(turns);

    rcx_monitor_check(&iface->monitor, &breakdown);
    rcx_dc_stop_lending(dc);
    /* A handler may destroy any endpoint, which takes its connection off this list. */
    rcx_list_move_all(&turns, &dc->conns.used);
    while (!rcx_list_is_empty(&turns)) {
        rcx_dc_conn_t *conn = rcx_list_take_first(&turns, rcx_dc_conn_t, link);

        ucs_list_add_tail(&dc->conns.used, &conn->link);
        rcx_dc_fail_for(conn, &breakdown);
    }
    rcx_dc_take_all_back(dc);
}
