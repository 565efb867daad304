/* SPDX-License-Identifier: BSD-3-Clause */
/* Words each syndrome, with the facts of the connection that bear on it. */
#include "uct/ib/conn/diagnosis.h"

#include "uct/ib/mlx5/dev/describe.h"

#include <math.h>

#define ADD(diagnosis, ...) rcx_append((diagnosis)->text, sizeof((diagnosis)->text), __VA_ARGS__)

typedef struct {
    const char *cause, *check;
} guess_t;

/* A NOP, a keepalive or a flow-control message, for which no program waits. */
static bool is_housekeeping(const rcx_wqe_t *wqe, rcx_wqe_format_t format)
{
    const rcx_inline_t *message = (const rcx_inline_t *)&wqe->body[format.prefix];

    switch (wqe->ctrl.opcode) {
    case MLX5_OPCODE_NOP:
        return true;
    case MLX5_OPCODE_RDMA_WRITE:
        return wqe->ctrl.segments == rcx_wqe_segments(format, 1);
    case MLX5_OPCODE_SEND:
        return be32toh(message->length) == (MLX5_INLINE_SEG | RCX_AM_HEADER_SIZE) &&
               rcx_fc_bits_are_pure(rcx_am_header(message->data));
    case MLX5_OPCODE_SEND_IMM:
        return (be32toh(message->length) & MLX5_INLINE_SEG) &&
               rcx_am_header(message->data) == RCX_FC_HARD_REQUEST;
    default:
        return false;
    }
}

static const rcx_sq_t *queue_of(const rcx_conn_t *conn, const rcx_symptom_t *symptom)
{
    return symptom->sq != NULL ? symptom->sq : conn->sender.sq;
}

/* Looks at the request that failed and all of the same sender's behind it. */
static bool loses_only_housekeeping(const rcx_conn_t *conn, const rcx_symptom_t *symptom)
{
    const rcx_sq_t *sq = queue_of(conn, symptom);
    const rcx_txwq_t *txwq = &sq->txwq;
    rcx_wqe_t wqe;

    for (uint64_t at = symptom->position; at < txwq->head; at = rcx_txwq_end_of(txwq, at)) {
        rcx_txwq_read(txwq, at, &wqe);
        if (!is_housekeeping(&wqe, sq->format) &&
            !(sq->shared && memcmp(wqe.body, conn->sender.peer.prefix, sizeof(rcx_segment_t)) != 0))
            return false;
    }
    return conn->sender.pending.first == NULL;
}

static guess_t explain_timeout(const rcx_conn_t *conn, const rcx_symptom_t *symptom,
                               rcx_diagnosis_t *diagnosis)
{
    const rcx_iface_t *iface = rcx_conn_iface(conn);
    const rcx_port_t *port = &iface->port;
    const rcx_reliability_t *timers = &iface->plan.reliability;
    bool heard_from = symptom->acknowledged || conn->sender.fc.heard;

    ADD(diagnosis, "; %s; TIMEOUT=%.3gs, RETRY_COUNT=%u; local %s",
        heard_from ? "the link had been working" : "nothing was ever acknowledged",
        timers->timeout == 0 ? INFINITY : ldexp(4.096e-6, timers->timeout), timers->retries,
        rcx_address_text(&port->address).text);
    if (port->address.has_guid)
        ADD(diagnosis, ", GID index %u, traffic class %u", port->gid_index, port->traffic_class);
    ADD(diagnosis, ", SL %u, MTU %u; ", port->service_level,
        rcx_mtu_bytes(rcx_path_mtu(port, &conn->sender.peer.address)));

    if (rcx_port_describe_link(port, diagnosis->text, sizeof(diagnosis->text)))
        return (guess_t){"the local port went down",
                         "the cable, the switch port and the kernel log"};

    diagnosis->lost_nothing = loses_only_housekeeping(conn, symptom);
    if (!heard_from && port->address.ethernet)
        return (guess_t){"there is no route between these two GIDs, or the peer has exited",
                         "UCX_IB_GID_INDEX on both sides, and the peer's log"};
    if (!heard_from)
        return (guess_t){
            "the peer has exited or has not connected, or the fabric has no path to it",
            "the peer's log, and PKEY and SL on both sides"};
    if (port->address.ethernet)
        return (guess_t){
            "the peer has exited or hangs, or the network drops packets under load",
            "the peer's log, that TRAFFIC_CLASS is a lossless one, and UCX_RC_TIMEOUT"};
    return (guess_t){"the peer has exited or hangs, or a link on the way is down",
                     "the peer's log and port, and UCX_RC_TIMEOUT"};
}

static guess_t explain_flush(const rcx_conn_t *conn, const rcx_symptom_t *symptom,
                             rcx_diagnosis_t *diagnosis)
{
    if (symptom->invalidated)
        return (guess_t){"the program invalidated this endpoint", "the error that made it do so"};

    ADD(diagnosis, "; the QP was already in the error state; ");
    if (rcx_port_describe_link(&rcx_conn_iface(conn)->port, diagnosis->text,
                               sizeof(diagnosis->text)))
        return (guess_t){"a fatal device event or a port failure", "the kernel log"};
    return (guess_t){"the peer made an invalid request of this QP, or the device had a fatal event",
                     "the peer's log and the kernel log"};
}

static guess_t explain_receive(const rcx_conn_t *conn, uint8_t syndrome, rcx_diagnosis_t *diagnosis)
{
    ADD(diagnosis, "; receive buffers hold %u bytes", rcx_conn_iface(conn)->plan.segment_size);
    if (syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR)
        return (guess_t){"the peer sent a message longer than the receive buffer",
                         "that SEG_SIZE and the TM_ settings are the same on both sides"};
    return (guess_t){
        "the peer wrote outside registered memory, or a receive buffer was deregistered",
        "the peer's log, and the lifetime of registered buffers"};
}

static guess_t explain_send(const rcx_conn_t *conn, const rcx_symptom_t *symptom, uint8_t syndrome,
                            rcx_diagnosis_t *diagnosis)
{
    switch (syndrome) {
    case MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR:
        return explain_timeout(conn, symptom, diagnosis);
    case MLX5_CQE_SYNDROME_WR_FLUSH_ERR:
        return explain_flush(conn, symptom, diagnosis);
    case MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR:
        ADD(diagnosis, "; the peer answered, but had no receive buffer; RNR_RETRY_COUNT=%u",
            rcx_conn_iface(conn)->plan.reliability.rnr_retries);
        return (guess_t){"the peer does not call progress, or keeps all its receive buffers",
                         "its RX_QUEUE_LEN, RX_MAX_BUFS and RNR_TIMEOUT; RNR_RETRY_COUNT=7 waits "
                         "for ever"};
    case MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR:
        return (guess_t){
            "the rkey is wrong, stale or revoked, or the range or access is outside its region",
            "that the peer still has this memory registered, with these rights"};
    case MLX5_CQE_SYNDROME_MW_BIND_ERR:
        return (guess_t){"the adapter refused to change a window",
                         "the kernel log, and report this line"};
    case MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR:
        if (rcx_conn_iface(conn)->plan.service == RCX_SERVICE_XRC) {
            diagnosis->lost_nothing = loses_only_housekeeping(conn, symptom);
            return (guess_t){
                "the peer has exited or closed its interface; else the message is longer than "
                "its receive buffer, or an atomic is misaligned",
                "the peer's log, the address, and SEG_SIZE on both sides"};
        }
        if (rcx_plan_places_directly(&rcx_conn_iface(conn)->plan))
            return (guess_t){
                "only this side uses direct data placement, the message is longer than "
                "the peer's receive buffer, or an atomic is misaligned",
                "DDP_ENABLE, which must be n in a job with older adapters; the "
                "address, and SEG_SIZE, PATH_MTU and MAX_RD_ATOMIC on both sides"};
        return (guess_t){"the message is longer than the peer's receive buffer, an atomic is "
                         "misaligned, or the sides' settings differ",
                         "the address, and SEG_SIZE, PATH_MTU and MAX_RD_ATOMIC on both sides"};
    case MLX5_CQE_SYNDROME_REMOTE_OP_ERR:
    case MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR:
        return (guess_t){"the peer's adapter could not finish the request", "the peer's log"};
    case MLX5_CQE_SYNDROME_LOCAL_PROT_ERR:
    case MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR:
        return (guess_t){"a local buffer lies outside its memory handle, or was deregistered",
                         "the address, length and memh of each iov"};
    default:
        return (guess_t){"a fault in rcx, the adapter or its firmware",
                         "the kernel log, and report this line"};
    }
}

rcx_diagnosis_t rcx_diagnose(const rcx_conn_t *conn, const rcx_symptom_t *symptom)
{
    rcx_diagnosis_t diagnosis = {.status = symptom->status, .lost_nothing = symptom->invalidated};
    const rcx_cqe_t *cqe = symptom->cqe;
    static const char *const queues[RCX_SERVICES] = {"QP", "DCT", "SRQ"};
    const char *queue = queues[rcx_conn_iface(conn)->plan.service];

    if (cqe == NULL) {
        ADD(&diagnosis, "rcx: %s: the connection to peer %s, %s 0x%x, failed: %s",
            rcx_conn_iface(conn)->port.name, rcx_address_text(&conn->sender.peer.address).text,
            queue, conn->peer_qpn, symptom->fault->text);
        return diagnosis;
    }

    const struct mlx5_err_cqe *error = rcx_cqe_error(cqe);
    ADD(&diagnosis, "rcx: %s: %s peer %s, %s 0x%x, failed: %s. ", rcx_conn_iface(conn)->port.name,
        symptom->of_send ? "a request to" : "a receive from",
        rcx_address_text(&conn->sender.peer.address).text, queue, conn->peer_qpn,
        rcx_syndrome_name(error->syndrome));
    ADD(&diagnosis, "Observed: syndrome 0x%02x, vendor 0x%02x, on local QP 0x%x", error->syndrome,
        error->vendor_err_synd, rcx_cqe_qpn(cqe));
    if (symptom->of_send) {
        rcx_wqe_t wqe;

        rcx_txwq_read(&queue_of(conn, symptom)->txwq, symptom->position, &wqe);
        ADD(&diagnosis, "; %s", rcx_describe_wqe(&wqe, conn->sender.sq->format).text);
    }

    guess_t guess = symptom->of_send ? explain_send(conn, symptom, error->syndrome, &diagnosis)
                                     : explain_receive(conn, error->syndrome, &diagnosis);
    ADD(&diagnosis, ". Likely cause: %s. Check %s.", guess.cause, guess.check);
    return diagnosis;
}
