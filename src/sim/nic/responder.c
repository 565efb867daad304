/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving half of a reliable connection. */
#include "sim/nic/responder.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/chance.h"
#include "sim/fabric/link.h"
#include "sim/nic/atomic.h"
#include "sim/nic/hooks.h"
#include "sim/nic/receive.h"
#include "sim/nic/relaxed.h"
#include "sim/nic/umr.h"

#include <string.h>

void responder_start(struct qp *qp, uint32_t first_psn)
{
    qp->rx.expected_psn = first_psn & PSN_MASK;
    memset(qp->rx.result_psns, 0xff, sizeof(qp->rx.result_psns));
}

static struct packet *start_answer(struct qp *qp, struct packet header)
{
    return qp_new_packet(qp, &qp->attrs.path, qp->attrs.dest_qpn, &header);
}

static void finish_answer(const struct packet *answer)
{
    if (answer)
        link_commit(node_of(answer->dest_qpn));
}

static void acknowledge(struct qp *qp)
{
    finish_answer(
        start_answer(qp, (struct packet){.kind = PACKET_ACK, .psn = qp->rx.expected_psn}));
}

static void send_nak(struct qp *qp, enum packet_kind kind, uint32_t psn, uint8_t code)
{
    qp->rx.sent_nak = true;
    finish_answer(start_answer(qp, (struct packet){.kind = kind, .psn = psn, .code = code}));
}

static void refuse(struct qp *qp, uint32_t psn, enum verdict verdict)
{
    switch (verdict) {
    case VERDICT_NOT_READY:
        count(COUNTER_rnr_naks);
        send_nak(qp, PACKET_NAK_RNR, psn, qp->attrs.min_rnr_timer);
        break;
    case VERDICT_NO_ACCESS:
        send_nak(qp, PACKET_NAK_ERROR, psn, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
        qp_fail_with_event(qp, EVENT_QP_ACCESS_ERROR);
        break;
    case VERDICT_INVALID:
        send_nak(qp, PACKET_NAK_ERROR, psn, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
        qp_fail_with_event(qp, EVENT_QP_REQUEST_ERROR);
        break;
    default:
        /* The receive's own CQE has told the owner. */
        send_nak(qp, PACKET_NAK_ERROR, psn,
                 verdict == VERDICT_TOO_LONG ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR
                                             : MLX5_CQE_SYNDROME_REMOTE_OP_ERR);
        qp_fail(qp);
    }
}

/* The first packet names the whole range, so nothing is touched if its end is out of bounds. */
static bool may_access(const struct qp *qp, const struct packet *packet, unsigned access)
{
    return (qp->attrs.access & access) &&
           mkey_map(qp_claim(qp, access),
                    (struct mkey_piece){packet->address, packet->total, packet->key}, NULL);
}

static struct mkey_piece range_of(const struct fragment *fragment)
{
    return (struct mkey_piece){fragment->packet->address + fragment->offset, fragment->length,
                               fragment->packet->key};
}

static bool pretends_to_be_full(const struct fragment *fragment)
{
    return !fragment->head_start->has_slot && chance(DICE_RNR, sim_options.rnr);
}

static enum verdict serve_write(struct qp *qp, const struct fragment *fragment)
{
    const struct packet *packet = fragment->packet;
    bool notifies = packet->has_immediate && fragment_is_last(fragment);
    struct mkey_piece range = range_of(fragment);
    struct rq_slot slot;

    if (!may_access(qp, packet, IBV_ACCESS_REMOTE_WRITE))
        return VERDICT_NO_ACCESS;
    if (notifies && (pretends_to_be_full(fragment) || !receive_take_slot(qp, fragment, &slot)))
        return VERDICT_NOT_READY;
    range.length -= MIN(range.length, fragment->head_start->placed);
    if (!relaxed_write(qp->attrs.port.device, qp_claim(qp, IBV_ACCESS_REMOTE_WRITE), range,
                       fragment->data)) {
        if (notifies)
            receive_fail(qp, &slot, MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR);
        return VERDICT_NO_ACCESS;
    }
    qp->rx.target = INBOUND_MEMORY;
    if (notifies)
        receive_notification(qp, packet, &slot);
    return VERDICT_DONE;
}

static enum verdict serve_read(struct qp *qp, const struct fragment *fragment)
{
    struct packet *answer;

    if (!may_access(qp, fragment->packet, IBV_ACCESS_REMOTE_READ))
        return VERDICT_NO_ACCESS;
    /* A read of no bytes never reaches the bus, and so pushes nothing ahead of it. */
    if (fragment->length)
        relaxed_flush(qp->attrs.port.device);
    answer = start_answer(qp, (struct packet){.kind = PACKET_RESPONSE,
                                              .psn = fragment->packet->psn,
                                              .length = fragment->length});
    if (answer &&
        !mkey_read(qp_claim(qp, IBV_ACCESS_REMOTE_READ), range_of(fragment), answer->payload))
        return VERDICT_NO_ACCESS;
    finish_answer(answer);
    counter_add(COUNTER_bytes_sent, fragment->length);
    return VERDICT_DONE;
}

static enum verdict answer_atomic(struct qp *qp, const struct packet *packet)
{
    for (unsigned i = 0; i < MAX_READS; i++) {
        if (qp->rx.result_psns[i] == packet->psn) {
            struct packet *answer = start_answer(qp, (struct packet){.kind = PACKET_RESPONSE,
                                                                     .psn = packet->psn,
                                                                     .length = packet->total});

            if (answer)
                atomic_encode_result(qp->rx.results[i], packet->total, answer->payload);
            finish_answer(answer);
        }
    }
    return VERDICT_DONE;
}

static enum verdict serve_atomic(struct qp *qp, const struct packet *packet)
{
    const struct atomic_request *request = (const struct atomic_request *)packet->payload;
    unsigned needed_mode = packet->total == 4   ? ATOMIC_MODE_UP_TO_8_BYTES
                           : request->is_masked ? ATOMIC_MODE_ONLY_8_BYTES
                                                : ATOMIC_MODE_STANDARD;
    unsigned slot = qp->rx.next_result++ % MAX_READS;

    if (qp->attrs.atomic_mode < needed_mode || packet->address % packet->total)
        return VERDICT_INVALID;
    relaxed_flush(qp->attrs.port.device);
    if (!may_access(qp, packet, IBV_ACCESS_REMOTE_ATOMIC) ||
        !atomic_execute(qp->pd, (struct mkey_piece){packet->address, packet->total, packet->key},
                        request, &qp->rx.results[slot]))
        return VERDICT_NO_ACCESS;

    /* After 2^24 packets an old entry could bear the same number. */
    for (unsigned i = 0; i < MAX_READS; i++)
        if (qp->rx.result_psns[i] == packet->psn)
            qp->rx.result_psns[i] = UINT32_MAX;
    qp->rx.result_psns[slot] = packet->psn;
    return answer_atomic(qp, packet);
}

/* The key is free before the CQE is written, and not before the message has a buffer. */
static enum verdict serve_invalidating(struct qp *qp, const struct fragment *fragment)
{
    uint32_t key = be32toh(fragment->packet->immediate);
    struct head_start *reserved = fragment->head_start;

    if (!umr_peer_may_invalidate(qp, key) || qp->rq->tags || qp->rq->stride_size)
        return VERDICT_NO_ACCESS;
    if (!fragment->offset && !reserved->has_slot &&
        !(reserved->has_slot = rq_take(qp->rq, &reserved->slot)))
        return VERDICT_NOT_READY;
    umr_invalidate(qp, key);
    return receive_send(qp, fragment);
}

static bool fetches(const struct packet *packet)
{
    return packet->kind == PACKET_READ || packet->kind == PACKET_ATOMIC;
}

static bool is_well_formed(const struct qp *qp, const struct fragment *fragment)
{
    const struct packet *packet = fragment->packet;

    /* Ends with different MTUs understand each other only while messages fit both. */
    if (packet->mtu != qp->attrs.mtu && packet->total > MIN(packet->mtu, qp->attrs.mtu))
        return false;
    if (fetches(packet))
        return packet->code <= MAX(qp->attrs.max_reads_in, 1) && !qp->rx.offset;
    return fragment->offset == qp->rx.offset &&
           (!fragment->offset ||
            (packet->kind == PACKET_WRITE) == (qp->rx.target == INBOUND_MEMORY));
}

static enum verdict serve(struct qp *qp, const struct fragment *fragment)
{
    const struct packet *packet = fragment->packet;

    if (!orderings_agree(qp, packet)) {
        STRICT_HOOK(violation, "ends disagree on ordering level 2: QP 0x%x has %u, QP 0x%x has %u",
                    qp->number, qp_ordering(qp), packet->src_qpn, packet->ordering);
        return VERDICT_INVALID;
    }
    if (!is_well_formed(qp, fragment) || (qp->ops->type == QP_XRC_TARGET && qp->rq == &qp->own_rq))
        return VERDICT_INVALID;
    if (packet->kind == PACKET_WRITE)
        return serve_write(qp, fragment);
    if (packet->kind == PACKET_READ)
        return serve_read(qp, fragment);
    if (packet->kind == PACKET_ATOMIC)
        return serve_atomic(qp, packet);
    if (!fragment->offset && pretends_to_be_full(fragment))
        return VERDICT_NOT_READY;
    return packet->invalidates && fragment_is_last(fragment) ? serve_invalidating(qp, fragment)
                                                             : receive_send(qp, fragment);
}

static void serve_again(struct qp *qp, const struct fragment *fragment)
{
    const struct packet *packet = fragment->packet;
    enum verdict verdict = VERDICT_DONE;

    if (packet->kind == PACKET_READ)
        verdict = serve_read(qp, fragment);
    else if (packet->kind == PACKET_ATOMIC)
        answer_atomic(qp, packet);
    else
        acknowledge(qp);
    if (verdict != VERDICT_DONE)
        refuse(qp, packet->psn, verdict);
}

void responder_receive(struct qp *qp, const struct packet *packet, struct head_start *head_start)
{
    struct receive_progress *rx = &qp->rx;
    uint32_t end = packet->offset + burst_at(packet->offset, packet->total);
    struct fragment fragment = {packet, packet->payload, packet->offset, end - packet->offset,
                                head_start};
    int32_t behind = psn_distance(rx->expected_psn, packet->psn);
    /* A queue with strides takes a message packet by packet, and may run dry in mid-burst. */
    uint32_t most = packet->kind == PACKET_SEND && qp->rq->stride_size ? packet->mtu : MAX_BURST;

    if (qp->state == IBV_QPS_RTR && !rx->is_established)
        qp->listener->notify(qp->listener, EVENT_ESTABLISHED);
    rx->is_established = true;

    if (behind < 0) {
        if (!rx->sent_nak)
            send_nak(qp, PACKET_NAK_SEQUENCE, rx->expected_psn, 0);
        else
            qp_report_loss(packet->src_qpn, qp->number);
        return;
    }
    if (behind >= (int32_t)packets_for(fragment.length, packet->mtu) ||
        (behind && fetches(packet))) {
        serve_again(qp, &fragment);
        return;
    }

    rx->sent_nak = false;
    fragment.offset += behind * packet->mtu;
    do {
        enum verdict verdict;

        fragment.data = packet->payload + (fragment.offset - packet->offset);
        fragment.length = MIN(end - fragment.offset, most);
        verdict = serve(qp, &fragment);
        if (verdict != VERDICT_DONE) {
            refuse(qp, rx->expected_psn, verdict);
            return;
        }
        rx->expected_psn = psn_add(rx->expected_psn, packets_for(fragment.length, packet->mtu));
        if (fetches(packet))
            return;
        fragment.offset += fragment.length;
        rx->offset = fragment.offset < packet->total ? fragment.offset : 0;
    } while (fragment.offset < end);

    if (!rx->offset)
        rx->target = INBOUND_NONE;
    acknowledge(qp);
}
