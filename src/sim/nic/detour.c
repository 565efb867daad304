/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets packets overtake one that adaptive routing has sent a longer way. */

/*
 * The late packet and all behind it wait in a line, so sequence numbers, acknowledgements and CQEs
 * keep their order. What the ordering level allows is done ahead of that: data is placed, and
 * receive entries are taken.
 */
#include "sim/nic/detour.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/chance.h"
#include "sim/nic/relaxed.h"
#include "sim/nic/wqe.h"

#include <stdlib.h>
#include <string.h>

#define DETOUR_NS NS_PER_MS

struct late_packet {
    STAILQ_ENTRY(late_packet) next;
    struct head_start head_start;
    _Alignas(struct packet) uint8_t bytes[];
};

struct detour {
    TAILQ_ENTRY(detour) next;
    STAILQ_HEAD(, late_packet) packets;
    struct qp *qp;
    struct detour **place; /* in the QP */
    packet_server serve;
    uint64_t due;
    uint32_t next_psn; /* of requests */
};

static bool is_working(const struct qp *qp)
{
    return qp->state == IBV_QPS_RTR || qp->state == IBV_QPS_RTS;
}

static void finish(struct detour *detour, bool serves)
{
    struct late_packet *late;

    if (!detour)
        return;
    *detour->place = NULL;
    TAILQ_REMOVE(&nic.detours, detour, next);
    while ((late = STAILQ_FIRST(&detour->packets))) {
        STAILQ_REMOVE_HEAD(&detour->packets, next);
        if (serves && is_working(detour->qp))
            detour->serve(detour->qp, (const struct packet *)late->bytes, &late->head_start);
        if (late->head_start.has_slot)
            receive_give_back(detour->qp, &late->head_start.slot);
        free(late);
    }
    free(detour);
}

void detour_drop(struct qp *qp)
{
    finish(qp->late_requests, false);
    finish(qp->late_answers, false);
}

void detour_run_timers(void)
{
    struct detour *first;

    /* Serving a packet may end another detour too: that of a DC target's fetcher. */
    while ((first = TAILQ_FIRST(&nic.detours)) && first->due <= nic.now)
        finish(first, true);
    if (first)
        nic_wake_by(first->due);
}

static bool may_be_late(const struct qp *qp, const struct packet *packet)
{
    return sim_options.reorder && qp_ordering(qp) != ORDERING_STRICT &&
           packet->ordering != ORDERING_STRICT &&
           (port_is_roce(qp->attrs.port) || (port_adaptive_sls() >> packet->route.sl & 1)) &&
           chance(DICE_DETOUR, 0.5);
}

/* Each of these two leaves a packet on time if memory has run out. */
static void start(struct qp *qp, struct detour **place, packet_server serve)
{
    struct detour *detour = malloc(sizeof(*detour));

    if (!detour)
        return;
    *detour = (struct detour){.qp = qp,
                              .place = place,
                              .serve = serve,
                              .due = nic.now + DETOUR_NS,
                              .next_psn = qp->rx.expected_psn};
    STAILQ_INIT(&detour->packets);
    TAILQ_INSERT_TAIL(&nic.detours, detour, next);
    nic_wake_by(detour->due);
    *place = detour;
}

static struct late_packet *join(struct detour *detour, const struct packet *packet)
{
    size_t size = sizeof(*packet) + packet->length;
    struct late_packet *late = detour ? calloc(1, sizeof(*late) + size) : NULL;

    if (late) {
        memcpy(late->bytes, packet, size);
        STAILQ_INSERT_TAIL(&detour->packets, late, next);
    }
    return late;
}

/* Of the burst that is late, only the first packet on the wire is. */
static uint32_t bytes_on_time(const struct detour *detour, const struct late_packet *late)
{
    const struct packet *packet = (const struct packet *)late->bytes;

    return packet->length - (late == STAILQ_FIRST(&detour->packets)
                                 ? MIN(packet->length, detour->qp->attrs.mtu)
                                 : 0);
}

static void place_write(struct detour *detour, struct late_packet *late)
{
    const struct packet *packet = (const struct packet *)late->bytes;
    const struct qp *qp = detour->qp;
    const struct claim claim = qp_claim(qp, IBV_ACCESS_REMOTE_WRITE);
    uint32_t length = bytes_on_time(detour, late);
    uint32_t skipped = packet->length - length;

    if (length && (qp->attrs.access & IBV_ACCESS_REMOTE_WRITE) &&
        mkey_map(claim, (struct mkey_piece){packet->address, packet->total, packet->key}, NULL) &&
        relaxed_write(
            qp->attrs.port.device, claim,
            (struct mkey_piece){packet->address + packet->offset + skipped, length, packet->key},
            packet->payload + skipped)) {
        late->head_start.placed = length;
        count(COUNTER_writes_reordered);
    }
}

/* The message takes the next entry that was free when the first late one should have come. */
static bool take_receive(struct detour *detour, struct late_packet *late)
{
    struct late_packet *earlier;

    if (chance(DICE_RNR, sim_options.rnr) || !rq_take(detour->qp->rq, &late->head_start.slot))
        return false;
    late->head_start.has_slot = true;
    for (earlier = STAILQ_FIRST(&detour->packets); !earlier->head_start.has_slot;)
        earlier = STAILQ_NEXT(earlier, next);
    if (earlier != late) {
        const struct rq_slot first = earlier->head_start.slot;

        earlier->head_start.slot = late->head_start.slot;
        late->head_start.slot = first;
        count(COUNTER_receives_reordered);
    }
    return true;
}

static bool takes_receive_early(const struct qp *qp, const struct packet *packet)
{
    bool needs_one =
        packet->kind == PACKET_SEND
            ? !packet->offset
            : packet->has_immediate && packet->offset + packet->length == packet->total;

    return needs_one && qp_ordering(qp) == ORDERING_ALL && !qp->rq->tags && !qp->rq->stride_size;
}

void detour_request(struct qp *qp, const struct packet *packet, packet_server serve)
{
    bool is_next =
        packet->psn == (qp->late_requests ? qp->late_requests->next_psn : qp->rx.expected_psn);
    /* Reads and atomics, and whatever is wrong or out of sequence, come after all before them. */
    bool may_wait = is_next && (packet->kind == PACKET_WRITE || packet->kind == PACKET_SEND) &&
                    packet->mtu == qp->attrs.mtu && orderings_agree(qp, packet);
    struct late_packet *late;

    if (may_wait && !qp->late_requests &&
        (packet->kind == PACKET_WRITE || packet->ordering == ORDERING_ALL) &&
        may_be_late(qp, packet))
        start(qp, &qp->late_requests, serve);
    late = may_wait ? join(qp->late_requests, packet) : NULL;
    if (!late) {
        finish(qp->late_requests, true);
        if (is_working(qp))
            serve(qp, packet, &(struct head_start){0});
        return;
    }
    qp->late_requests->next_psn = psn_add(packet->psn, packets_for(packet->length, packet->mtu));
    if (takes_receive_early(qp, packet) && !take_receive(qp->late_requests, late))
        finish(qp->late_requests, true);
    else if (packet->kind == PACKET_WRITE)
        place_write(qp->late_requests, late);
}

/* Finds the outstanding read that a response belongs to, and where in it. */
static bool find_read(const struct qp *qp, uint32_t psn, struct wqe *wqe, uint32_t *offset)
{
    uint32_t first_psn = qp->tx.oldest_psn;

    if (psn_distance(psn, qp->tx.acked_psn) < 0 || psn_distance(psn, qp->tx.sent_psn) >= 0)
        return false;
    for (uint16_t at = qp->tx.oldest; (int16_t)(qp->tx.started - at) > 0; at += wqe->bbs) {
        uint32_t packets;

        wqe_fetch(qp, at, wqe);
        if (wqe->kind == WQE_MALFORMED)
            return false;
        packets = wqe_is_local(wqe) ? 0 : packets_for(wqe->length, qp->attrs.mtu);
        if (psn_distance(psn, first_psn) < (int32_t)packets) {
            *offset = psn_distance(psn, first_psn) * qp->attrs.mtu;
            return wqe->kind == WQE_READ;
        }
        first_psn = psn_add(first_psn, packets);
    }
    return false;
}

static void place_response(struct detour *detour, struct late_packet *late)
{
    const struct packet *packet = (const struct packet *)late->bytes;
    const struct qp *qp = detour->qp;
    uint32_t length = bytes_on_time(detour, late);
    uint32_t skipped = packet->length - length;
    uint32_t offset;
    struct wqe wqe;

    if (length && !qp->sq.is_internal && find_read(qp, packet->psn, &wqe, &offset) &&
        wqe.length > qp->inline_response &&
        scatter(qp->pd, wqe_scatter_list(&wqe), offset + skipped, packet->payload + skipped,
                length) == 0) {
        late->head_start.placed = length;
        count(COUNTER_reads_reordered);
    }
}

void detour_answer(struct qp *qp, const struct packet *packet, packet_server serve)
{
    struct late_packet *late;

    if (packet->kind == PACKET_RESPONSE && !qp->late_answers && may_be_late(qp, packet))
        start(qp, &qp->late_answers, serve);
    late = join(qp->late_answers, packet);
    if (!late) {
        finish(qp->late_answers, true);
        if (is_working(qp))
            serve(qp, packet, &(struct head_start){0});
    } else if (packet->kind == PACKET_RESPONSE) {
        place_response(qp->late_answers, late);
    }
}
