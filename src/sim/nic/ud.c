/* SPDX-License-Identifier: BSD-3-Clause */
/* Unreliable datagram QPs. */
#include "sim/nic/ud.h"

#include "sim/base/counters.h"
#include "sim/fabric/link.h"
#include "sim/nic/av.h"
#include "sim/nic/hooks.h"
#include "sim/nic/receive_cqe.h"
#include "sim/nic/wqe.h"

#include <netinet/ip.h>
#include <string.h>

#define MAX_BACKLOG     (16U << 20) /* for a peer that has stopped; beyond it datagrams are lost */
#define USE_OWN_QKEY    0x80000000U
#define CQE_HAS_GRH     (1U << 28)
#define CQE_ROCE_IPV6   (1U << 24)
#define CQE_ROCE_IPV4   (2U << 24)
#define NEXT_HEADER_BTH 0x1b
#define HEADERS_SIZE    24 /* transport headers and checksum */
#define UDP_SIZE        8

static uint8_t transmit(struct qp *qp, const struct wqe *wqe)
{
    const struct mlx5_wqe_av *address = av_of(wqe);
    const struct path path = av_path(qp, address);
    uint32_t qkey = be32toh(address->key.qkey.qkey);
    uint32_t dest_qpn = av_dest_qpn(address);
    const struct packet header = {
        .kind = PACKET_DATAGRAM,
        .length = wqe->length,
        .total = wqe->length,
        .key = qkey & USE_OWN_QKEY ? qp->attrs.qkey : qkey,
        .immediate = wqe->control.imm,
        .has_immediate = wqe->has_immediate,
        .solicited = wqe->control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED,
    };
    struct packet *packet = link_backlog(node_of(dest_qpn)) < MAX_BACKLOG
                                ? qp_new_packet(qp, &path, dest_qpn, &header)
                                : NULL;

    if (!wqe_gather(qp, wqe, 0, packet ? packet->payload : NULL, wqe->length))
        return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
    if (packet) {
        link_commit(node_of(dest_qpn));
        counter_add(COUNTER_bytes_sent, wqe->length);
    }
    return 0;
}

static bool send_all(struct qp *qp)
{
    bool progressed = false;
    struct wqe wqe;

    while (qp->tx.oldest != qp->tx.posted) {
        uint8_t syndrome;

        wqe_fetch(qp, qp->tx.oldest, &wqe);
        if (!wqe_begin(qp, &wqe))
            break;
        progressed = true;
        syndrome = wqe.kind == WQE_SEND ? transmit(qp, &wqe) : wqe.syndrome;
        if (syndrome) {
            wqe_complete_in_error(qp, &wqe, syndrome);
            qp->state = IBV_QPS_SQE;
            qp_make_ready(qp);
            break;
        }
        wqe_complete(qp, &wqe, NULL);
    }
    return progressed;
}

static __be16 ipv4_checksum(const struct iphdr *header)
{
    uint16_t words[sizeof(*header) / 2];
    uint32_t sum = 0;

    memcpy(words, header, sizeof(words));
    for (unsigned i = 0; i < sizeof(words) / 2; i++)
        sum += words[i];
    sum = (sum & 0xffff) + (sum >> 16);
    return ~(sum + (sum >> 16));
}

/* Writes the network header that precedes the payload, and returns how the CQE describes it. */
static uint32_t build_network_header(const struct packet *packet, struct ibv_grh *grh)
{
    const struct route *route = &packet->route;
    bool is_udp = route->network == NETWORK_ROCE_V2;
    uint16_t length = packet->length + HEADERS_SIZE + (is_udp ? UDP_SIZE : 0);

    if (is_udp && gid_is_ipv4(&route->sgid)) {
        struct iphdr ip = {
            .version = 4,
            .ihl = sizeof(ip) / 4,
            .tos = route->traffic_class,
            .tot_len = htobe16(length + sizeof(ip)),
            .ttl = route->hop_limit,
            .protocol = IPPROTO_UDP,
        };

        memcpy(&ip.saddr, &route->sgid.bytes[12], sizeof(ip.saddr));
        memcpy(&ip.daddr, &route->dgid.bytes[12], sizeof(ip.daddr));
        ip.check = ipv4_checksum(&ip);
        memcpy((uint8_t *)(grh + 1) - sizeof(ip), &ip, sizeof(ip));
        return CQE_HAS_GRH | CQE_ROCE_IPV4;
    }

    grh->version_tclass_flow =
        htobe32(6U << 28 | (uint32_t)route->traffic_class << 20 | route->flow_label);
    grh->paylen = htobe16(length);
    grh->next_hdr = is_udp ? IPPROTO_UDP : NEXT_HEADER_BTH;
    grh->hop_limit = route->hop_limit;
    memcpy(&grh->sgid, &route->sgid, sizeof(grh->sgid));
    memcpy(&grh->dgid, &route->dgid, sizeof(grh->dgid));
    if (route->network == NETWORK_IB_GLOBAL)
        return CQE_HAS_GRH | (uint32_t)route->sl << 24;
    return CQE_HAS_GRH | (is_udp ? CQE_ROCE_IPV6 : 0);
}

static void place(struct qp *qp, const struct packet *packet)
{
    struct completion completion = receive_completion(qp, packet);
    struct ibv_grh grh = {0};
    struct rq_slot slot;
    uint8_t syndrome;

    if (packet->key != qp->attrs.qkey || !rq_take(qp->rq, &slot)) {
        count(COUNTER_packets_lost);
        return;
    }
    syndrome = scatter(qp->rq->pd, slot.list, sizeof(grh), packet->payload, packet->length);
    if (!syndrome && packet->route.network != NETWORK_IB_LOCAL) {
        completion.cqe.flags_rqpn = htobe32(build_network_header(packet, &grh) | packet->src_qpn);
        syndrome = scatter(qp->rq->pd, slot.list, 0, &grh, sizeof(grh));
    }
    if (syndrome) {
        receive_fail(qp, &slot, syndrome);
        qp_fail(qp);
        return;
    }
    completion.cqe.byte_cnt = htobe32(sizeof(grh) + packet->length);
    completion.cqe.wqe_counter = htobe16(slot.wqe_counter);
    receive_post(qp, &completion);
}

static bool receive(struct qp *qp, const struct packet *packet)
{
    if (packet->kind != PACKET_DATAGRAM)
        return false;
    STRICT_HOOK(peer_spoke, qp);
    place(qp, packet);
    return true;
}

const struct qp_ops ud_ops = {
    .type = QP_UD,
    .has_av = true,
    .is_datagram = true,
    .raises_last_wqe = true,
    .send = send_all,
    .receive = receive,
};
