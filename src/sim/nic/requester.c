/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending half of a reliable connection, RC, XRC or DC: go-back-N, straight from the ring. */
#include "sim/nic/requester.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/nic/atomic.h"
#include "sim/nic/hooks.h"
#include "sim/nic/tag.h"
#include "sim/nic/umr.h"
#include "sim/nic/wqe.h"

#include <string.h>

#define WINDOW_PACKETS    128
#define RNR_RETRY_FOREVER 7

/*
 * The peer's adapter is a thread, which may have to wait for a processor. Unless a loss is known,
 * the retries are therefore spread over at least this much silence.
 */
#define PATIENCE_NS (3 * NS_PER_S)
/* A peer that talks to others may only be busy, so it gets longer; but not for ever. */
#define BUSY_PEER_NS (4 * NS_PER_S)

enum step {
    STEP_DONE,
    STEP_BLOCKED,
};

static unsigned peer_node(const struct qp *qp)
{
    return qp_node_for(qp, qp->attrs.dest_qpn);
}

static uint64_t ack_timeout_ns(const struct qp *qp)
{
    return 4096ULL << qp->attrs.timeout;
}

/* InfiniBand's table: 10 us for 1, then doubling every second code; 0 comes last. */
static uint64_t rnr_delay_ns(uint8_t code)
{
    unsigned step = code ? code : 32;

    return step == 1 ? 10 * NS_PER_US : (step % 2 ? 15 : 10) * NS_PER_US << (step / 2);
}

static void wait_until(struct qp *qp, uint64_t deadline)
{
    timer_set(&nic.qp_timers, &qp->tx.timer, deadline);
    nic_wake_by(deadline);
}

static void start_waiting(struct qp *qp)
{
    qp->tx.waiting_since = nic.now;
    wait_until(qp, qp->attrs.timeout ? nic.now + ack_timeout_ns(qp) : NEVER);
}

static void fail_oldest(struct qp *qp, uint8_t syndrome)
{
    struct wqe wqe;

    if (qp->tx.oldest != qp->tx.posted) {
        wqe_fetch(qp, qp->tx.oldest, &wqe);
        wqe_complete_in_error(qp, &wqe, syndrome);
    }
    qp_fail(qp);
}

/* Errors are reported in order, so one waits until its WQE is the oldest. */
static enum step refuse(struct qp *qp, uint8_t syndrome)
{
    if (qp->tx.next == qp->tx.oldest)
        fail_oldest(qp, syndrome);
    return STEP_BLOCKED;
}

static enum step run_local(struct qp *qp, const struct wqe *wqe)
{
    bool is_oldest = qp->tx.next == qp->tx.oldest;
    uint8_t syndrome = 0;

    if (wqe->kind == WQE_TAG_LIST && (!is_oldest || !tag_run_operation(qp, wqe)))
        return refuse(qp, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
    /* It waits to be the oldest, so that no retry runs it again. */
    if (wqe->kind == WQE_UMR && (!is_oldest || (syndrome = umr_run(qp, wqe))))
        return refuse(qp, syndrome);
    qp->tx.next += wqe->bbs;
    if (is_oldest)
        wqe_complete(qp, wqe, NULL);
    /* The list's own CQ tells of these, and drivers reuse their ring without a send CQE. */
    if (wqe->kind == WQE_TAG_LIST)
        STRICT_HOOK(wqes_returned, qp, qp->tx.oldest);
    return STEP_DONE;
}

static struct packet header_of(const struct qp *qp, const struct wqe *wqe)
{
    static const uint8_t kinds[] = {
        [WQE_SEND] = PACKET_SEND,
        [WQE_WRITE] = PACKET_WRITE,
        [WQE_READ] = PACKET_READ,
        [WQE_ATOMIC] = PACKET_ATOMIC,
    };
    struct packet header = {
        .kind = kinds[wqe->kind],
        .psn = qp->tx.next_psn,
        .offset = qp->tx.next_offset,
        .total = wqe->length,
        .address = wqe->remote_address,
        .key = wqe->remote_key,
        .immediate = wqe->control.imm,
        .invalidates = wqe->opcode == MLX5_OPCODE_SEND_INVAL,
        .srq = wqe->remote_srq,
        .mtu = qp->attrs.mtu,
        .code = qp->tx.reads_in_flight + 1,
        .has_immediate = wqe->has_immediate,
        .solicited = wqe->control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED,
    };

    if (wqe->kind == WQE_ATOMIC)
        header.length = sizeof(wqe->atomic);
    else if (wqe->kind != WQE_READ)
        header.length = burst_at(header.offset, header.total);
    return header;
}

/* The buffers of a read are otherwise checked when its response comes. */
static bool may_touch_buffers(const struct qp *qp, const struct wqe *wqe)
{
    return wqe_fetches(wqe) ? !qp->cannot_fault || !scatter_list_may_fault(wqe_scatter_list(wqe))
                            : wqe_gather(qp, wqe, 0, NULL, wqe->length);
}

static enum step send_burst(struct qp *qp, const struct wqe *wqe)
{
    struct send_progress *tx = &qp->tx;
    const struct packet header = header_of(qp, wqe);
    uint32_t burst = burst_at(tx->next_offset, wqe->length);
    struct packet *packet;

    if (psn_distance(tx->next_psn, tx->acked_psn) >= WINDOW_PACKETS ||
        (wqe_fetches(wqe) && tx->reads_in_flight >= MAX(qp->attrs.max_reads_out, 1)))
        return STEP_BLOCKED;
    if (!tx->next_offset && !may_touch_buffers(qp, wqe))
        return refuse(qp, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);

    if (qp->ops->aim && !qp->ops->aim(qp, wqe))
        return STEP_BLOCKED;
    /* The time that it spent in line for the link does not count against the peer. */
    if (!timer_is_set(&tx->timer) || tx->next_psn == tx->acked_psn)
        start_waiting(qp);
    if (!link_has_room(peer_node(qp))) {
        qp_stall(qp, peer_node(qp));
        return STEP_BLOCKED;
    }
    if (qp->ops->connect && tx->next_psn == tx->acked_psn)
        qp->ops->connect(qp);
    packet = qp_new_packet(qp, &qp->attrs.path, qp->attrs.dest_qpn, &header);
    if (packet) {
        if (wqe->kind == WQE_ATOMIC)
            *(struct atomic_request *)packet->payload = wqe->atomic;
        else if (!wqe_gather(qp, wqe, header.offset, packet->payload, header.length))
            return refuse(qp, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
        link_commit(peer_node(qp));
        counter_add(COUNTER_bytes_sent, wqe_fetches(wqe) ? 0 : burst);
    } else if (!tx->lost_request) {
        tx->lost_request = true;
        tx->lost_psn = tx->next_psn;
    }

    if (tx->next_psn == tx->acked_psn)
        tx->try_round = nic.round;
    tx->next_psn = psn_add(tx->next_psn, packets_for(burst, qp->attrs.mtu));
    if (psn_distance(tx->next_psn, tx->sent_psn) > 0)
        tx->sent_psn = tx->next_psn;
    else
        count(COUNTER_retransmits);
    tx->next_offset += burst;
    if (tx->next_offset >= wqe->length) {
        tx->next_offset = 0;
        tx->next += wqe->bbs;
        tx->reads_in_flight += wqe_fetches(wqe);
    }
    return STEP_DONE;
}

static enum step take_step(struct qp *qp)
{
    struct wqe wqe;

    wqe_fetch(qp, qp->tx.next, &wqe);
    if ((wqe_is_fenced(&wqe) && qp->tx.reads_in_flight) ||
        (wqe_is_strongly_ordered(&wqe) && qp->tx.next != qp->tx.oldest) || !wqe_begin(qp, &wqe))
        return STEP_BLOCKED;
    if (wqe.kind == WQE_MALFORMED)
        return refuse(qp, wqe.syndrome);
    if (wqe_is_local(&wqe))
        return run_local(qp, &wqe);
    /* Only a WQE that the driver rewrote in flight can end before the point reached in it. */
    if (qp->tx.next_offset && qp->tx.next_offset >= wqe.length)
        return refuse(qp, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
    return send_burst(qp, &wqe);
}

bool requester_send(struct qp *qp)
{
    bool progressed = false;

    while (!qp->tx.in_rnr_delay && qp->tx.next != qp->tx.posted && take_step(qp) == STEP_DONE)
        progressed = true;
    return progressed || qp->state != IBV_QPS_RTS;
}

static uint32_t acked_offset(const struct qp *qp)
{
    return psn_distance(qp->tx.acked_psn, qp->tx.oldest_psn) * qp->attrs.mtu;
}

static void go_back(struct qp *qp)
{
    qp->tx.next = qp->tx.oldest;
    qp->tx.next_psn = qp->tx.acked_psn;
    qp->tx.next_offset = acked_offset(qp);
    qp->tx.reads_in_flight = 0;
    qp->tx.saw_loss = qp->tx.lost_request = false;
    qp_unstall(qp);
}

static void retry(struct qp *qp)
{
    qp_stop_waiting(qp);
    if (qp->tx.retries++ >= qp->attrs.retry_count) {
        fail_oldest(qp, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
        return;
    }
    qp->tx.went_back = true;
    go_back(qp);
}

static uint32_t end_psn(const struct qp *qp, const struct wqe *oldest)
{
    return psn_add(qp->tx.oldest_psn, packets_for(oldest->length, qp->attrs.mtu));
}

/* Records that the oldest WQE has arrived up to a PSN, and retires it if that is its end. */
static void advance(struct qp *qp, const struct wqe *oldest, uint32_t psn, const void *response)
{
    struct send_progress *tx = &qp->tx;
    /* An answer to an earlier try may overtake the retry. */
    bool overtook = psn_distance(psn, tx->next_psn) > 0;

    tx->acked_psn = psn;
    tx->retries = tx->rnr_retries = 0;
    tx->rnr_round = 0;
    tx->went_back = tx->saw_loss = false;
    if (psn == end_psn(qp, oldest)) {
        tx->oldest_psn = psn;
        tx->reads_in_flight -= wqe_fetches(oldest) && tx->reads_in_flight;
        wqe_complete(qp, oldest, response);
    }
    if (overtook)
        go_back(qp);

    qp_stop_waiting(qp);
    if (tx->acked_psn != tx->sent_psn || qp_is_stalled(qp))
        start_waiting(qp);
    if (tx->acked_psn == tx->sent_psn)
        tx->lost_request = false;
    if (tx->next != tx->posted)
        qp_make_ready(qp);
}

/* Takes all before a PSN as received. False if that would pass a response that never came. */
static bool acknowledge(struct qp *qp, uint32_t psn)
{
    struct send_progress *tx = &qp->tx;
    struct wqe wqe;

    while (tx->oldest != tx->started && tx->oldest != tx->posted) {
        wqe_fetch(qp, tx->oldest, &wqe);
        if (wqe.kind == WQE_NOP && tx->oldest != tx->next) {
            wqe_complete(qp, &wqe, NULL);
            continue;
        }
        if (tx->acked_psn == psn || (wqe.kind != WQE_SEND && wqe.kind != WQE_WRITE) ||
            psn_distance(end_psn(qp, &wqe), tx->acked_psn) <= 0)
            break;
        advance(qp, &wqe, psn_distance(psn, end_psn(qp, &wqe)) < 0 ? psn : end_psn(qp, &wqe), NULL);
    }
    return tx->acked_psn == psn;
}

static void take_response(struct qp *qp, const struct packet *packet, uint32_t placed)
{
    uint32_t offset = acked_offset(qp);
    const uint8_t *data = packet->payload;
    uint8_t result[sizeof(uint64_t)];
    struct wqe wqe;
    uint8_t syndrome;
    bool goes_in_cqe;

    wqe_fetch(qp, qp->tx.oldest, &wqe);
    if (!wqe_fetches(&wqe) || offset > wqe.length ||
        packet->length != burst_at(offset, wqe.length)) {
        fail_oldest(qp, MLX5_CQE_SYNDROME_BAD_RESP_ERR);
        return;
    }
    STRICT_HOOK(peer_spoke, qp);
    goes_in_cqe =
        wqe.length <= qp->inline_response && (wqe.control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE);
    if (wqe.kind == WQE_ATOMIC) {
        data = memcpy(result, data, wqe.length);
        atomic_order_for_buffer(result, wqe.length);
    }
    syndrome = scatter(qp->sq.is_internal ? qp->rq->pd : qp->pd, wqe_scatter_list(&wqe), offset,
                       goes_in_cqe ? NULL : data, packet->length - placed);
    if (syndrome) {
        fail_oldest(qp, syndrome);
        return;
    }
    advance(qp, &wqe, psn_add(packet->psn, packets_for(packet->length, qp->attrs.mtu)),
            goes_in_cqe ? packet->payload : NULL);
    acknowledge(qp, qp->tx.acked_psn);
}

static void take_rnr(struct qp *qp, uint8_t timer)
{
    if (qp->attrs.rnr_retry != RNR_RETRY_FOREVER && qp->tx.rnr_retries++ >= qp->attrs.rnr_retry) {
        fail_oldest(qp, MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR);
        return;
    }
    go_back(qp);
    qp->tx.retries = 0;
    qp->tx.in_rnr_delay = true;
    qp->tx.rnr_round = qp->tx.try_round;
    wait_until(qp, nic.now + rnr_delay_ns(timer));
}

void requester_receive(struct qp *qp, const struct packet *packet, struct head_start *head_start)
{
    struct send_progress *tx = &qp->tx;

    if (psn_distance(packet->psn, tx->acked_psn) < 0 ||
        psn_distance(packet->psn, tx->sent_psn) > (packet->kind == PACKET_ACK ? 0 : -1) ||
        tx->oldest == tx->posted) {
        /* Either a duplicate, or the two ends disagree about the first PSN. */
        tx->saw_loss |= timer_is_set(&tx->timer);
        return;
    }
    if (!acknowledge(qp, packet->psn)) {
        if (!tx->went_back)
            retry(qp);
        return;
    }

    if (packet->kind == PACKET_RESPONSE)
        take_response(qp, packet, head_start->placed);
    else if (packet->kind == PACKET_NAK_SEQUENCE)
        retry(qp);
    else if (packet->kind == PACKET_NAK_RNR && !tx->in_rnr_delay)
        take_rnr(qp, packet->code);
    else if (packet->kind == PACKET_NAK_ERROR)
        fail_oldest(qp, packet->code);
}

/* Whether the answer that is next due cannot come. The loss of a later packet says nothing of it.
 */
static bool waits_in_vain(const struct qp *qp)
{
    return qp->tx.saw_loss ||
           (qp->tx.lost_request && psn_distance(qp->tx.lost_psn, qp->tx.acked_psn) <= 0);
}

void requester_expire(struct qp *qp)
{
    uint64_t since = qp->tx.waiting_since;
    uint64_t last_sign = MIN(MAX(since, link_last_heard(peer_node(qp))), since + BUSY_PEER_NS);
    uint64_t patient_until = last_sign + PATIENCE_NS / (qp->attrs.retry_count + 1);

    if (qp->tx.in_rnr_delay) {
        qp_stop_waiting(qp);
        qp_make_ready(qp);
    } else if (qp_is_stalled(qp) && qp->tx.next_psn == qp->tx.acked_psn &&
               link_last_moved(peer_node(qp)) > since) {
        start_waiting(qp);
    } else if (!waits_in_vain(qp) && nic.now < patient_until && link_is_alive(peer_node(qp))) {
        wait_until(qp, MIN(patient_until, nic.now + MAX(ack_timeout_ns(qp), NS_PER_MS)));
    } else {
        retry(qp);
    }
}

bool requester_all_settled(uint64_t round)
{
    for (uint32_t i = 1; i <= nic.qp_timers.count; i++) {
        const struct qp *qp = OWNER_OF(nic.qp_timers.heap[i], struct qp, tx.timer);

        if (qp->sq.bbs && qp->tx.rnr_round <= round &&
            !(waits_in_vain(qp) && qp->tx.timer.deadline == NEVER))
            return false;
    }
    return true;
}
