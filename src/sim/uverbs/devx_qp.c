/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that make, change and report queue pairs. */
#include "sim/nic/engine.h"
#include "sim/uverbs/devx.h"
#include "sim/uverbs/identity.h"
#include "sim/uverbs/resources.h"

#include <string.h>

/* The context lies at the same place in every command and reply, and the path within it. */
#define QPC(offset, width)  PRM_FIELD(0xc0 + (offset), width)
#define PATH(offset, width) QPC(0xc0 + (offset), width)

#define QP_OPTIONAL_MASK PRM_FIELD(0x080, 32)
#define QP_RING_OFFSET   PRM_FIELD(0x800, 64)
#define QP_RING_UMEM     PRM_FIELD(0x840, 32)

#define QPC_STATE             QPC(0x000, 4)
#define QPC_SERVICE           QPC(0x008, 8)
#define QPC_OFFLOAD           QPC(0x018, 4)
#define QPC_PD                QPC(0x028, 24)
#define QPC_MTU               QPC(0x040, 3)
#define QPC_LOG_MAX_MESSAGE   QPC(0x043, 5)
#define QPC_LOG_RQ_SIZE       QPC(0x049, 4)
#define QPC_LOG_RQ_STRIDE     QPC(0x04d, 3)
#define QPC_NO_SQ             QPC(0x050, 1)
#define QPC_LOG_SQ_SIZE       QPC(0x051, 4)
#define QPC_COUNTER_SET       QPC(0x060, 8)
#define QPC_UAR               QPC(0x068, 24)
#define QPC_RECORD_MODE       QPC(0x080, 2)
#define QPC_USER_INDEX        QPC(0x088, 24)
#define QPC_REMOTE_QPN        QPC(0x0a8, 24)
#define QPC_LOG_ACK_FREQUENCY QPC(0x380, 4)
#define QPC_LOG_READS_OUT     QPC(0x388, 3)
#define QPC_RETRY_COUNT       QPC(0x38d, 3)
#define QPC_RNR_RETRY         QPC(0x390, 3)
#define QPC_SEND_PSN          QPC(0x3c8, 24)
#define QPC_SEND_CQ           QPC(0x3e8, 24)
#define QPC_LOG_READS_IN      QPC(0x488, 3)
#define QPC_ATOMIC_MODE       QPC(0x48c, 4)
#define QPC_READ              QPC(0x490, 1)
#define QPC_WRITE             QPC(0x491, 1)
#define QPC_ATOMIC            QPC(0x492, 1)
#define QPC_MIN_RNR_TIMER     QPC(0x4a3, 5)
#define QPC_RECEIVE_PSN       QPC(0x4a8, 24)
#define QPC_RECEIVE_CQ        QPC(0x4e8, 24)
#define QPC_RECORD_OFFSET     QPC(0x500, 64)
#define QPC_QKEY              QPC(0x540, 32)
#define QPC_RQ_TYPE           QPC(0x565, 3)
#define QPC_SHARED_RQ         QPC(0x568, 24)
#define QPC_BLOCKS_DONE       QPC(0x5a0, 16)
#define QPC_BLOCKS_POSTED     QPC(0x5b0, 16)
#define QPC_INLINE_RESPONSE   QPC(0x630, 8)
#define QPC_INLINE_RECEIVE    QPC(0x638, 8)
#define QPC_RECORD_UMEM       QPC(0x720, 32)

#define PATH_PKEY_INDEX    PATH(0x010, 16)
#define PATH_GLOBAL        PATH(0x028, 1)
#define PATH_DLID          PATH(0x030, 16)
#define PATH_TIMEOUT       PATH(0x040, 5)
#define PATH_SGID_INDEX    PATH(0x048, 8)
#define PATH_LOG_BACKOFF   PATH(0x050, 4)
#define PATH_HOP_LIMIT     PATH(0x058, 8)
#define PATH_TRAFFIC_CLASS PATH(0x064, 8)
#define PATH_FLOW_LABEL    PATH(0x06c, 20)
#define PATH_DGID          PATH(0x080, 128)
#define PATH_DSCP          PATH(0x10a, 6)
#define PATH_UDP_PORT      PATH(0x110, 16)
#define PATH_PRIORITY      PATH(0x121, 3)
#define PATH_SL            PATH(0x124, 4)
#define PATH_PORT          PATH(0x128, 8)

#define SERVICE_RC         0
#define SERVICE_UD         2
#define OFFLOAD_RENDEZVOUS 1
#define RESPONSE_32        0x11
#define RESPONSE_64        0x22
#define ANY_STATE          IBV_QPS_UNKNOWN

enum rq_type {
    RQ_TYPE_OWN = 0,
    RQ_TYPE_SHARED = 1,
    RQ_TYPE_NONE = 3,
};

/* Which optional fields a change of state takes. */
enum optional {
    OPTIONAL_READ = 1 << 1,
    OPTIONAL_ATOMIC = 1 << 2,
    OPTIONAL_WRITE = 1 << 3,
    OPTIONAL_PKEY_INDEX = 1 << 4,
    OPTIONAL_QKEY = 1 << 5,
    OPTIONAL_RNR_TIMER = 1 << 6,
    OPTIONAL_PORT = 1 << 16,
};

static bool take_rings(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    struct qp *qp = call->object->qp;
    struct rq *rq = &qp->own_rq;
    size_t send_size = prm_get(in, QPC_NO_SQ) ? 0 : RING_BLOCK << prm_get(in, QPC_LOG_SQ_SIZE);
    size_t receive_size = 0;
    const __be32 *record;
    uint8_t *rings;

    if (prm_get(in, QPC_RQ_TYPE) == RQ_TYPE_OWN) {
        rq->log_size = prm_get(in, QPC_LOG_RQ_SIZE);
        rq->log_entry_size = prm_get(in, QPC_LOG_RQ_STRIDE) + log2_ceil(SEGMENT_SIZE);
        receive_size = 1UL << (rq->log_size + rq->log_entry_size);
    }
    record = (const __be32 *)devx_use_record(call, prm_get(in, QPC_RECORD_UMEM),
                                             prm_get(in, QPC_RECORD_OFFSET));
    rings = devx_use_ring(call, (struct umem_range){prm_get(in, QP_RING_UMEM),
                                                    prm_get(in, QP_RING_OFFSET),
                                                    receive_size + send_size});
    if (!record || !rings)
        return false;
    rq->entries = receive_size ? rings : NULL;
    rq->record = record + MLX5_RCV_DBR;
    qp->sq.blocks = send_size ? rings + receive_size : NULL;
    qp->sq.record = record + MLX5_SND_DBR;
    qp->sq.log_size = send_size ? prm_get(in, QPC_LOG_SQ_SIZE) : 0;
    return true;
}

enum prm_status devx_create_qp(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    struct object *object = call->object;
    const struct object *uar = object_use(object, OBJECT_UAR, prm_get(in, QPC_UAR));
    const struct object *send_cq = object_use(object, OBJECT_CQ, prm_get(in, QPC_SEND_CQ));
    const struct object *receive_cq = object_use(object, OBJECT_CQ, prm_get(in, QPC_RECEIVE_CQ));
    enum rq_type rq_type = prm_get(in, QPC_RQ_TYPE);
    const struct object *srq = rq_type == RQ_TYPE_SHARED
                                   ? object_use(object, OBJECT_SRQ, prm_get(in, QPC_SHARED_RQ))
                                   : NULL;
    unsigned service = prm_get(in, QPC_SERVICE);
    unsigned response = prm_get(in, QPC_INLINE_RESPONSE);
    struct qp *qp = object->qp;

    if ((service != SERVICE_RC && service != SERVICE_UD) || prm_get(in, QPC_RECORD_MODE) ||
        (rq_type != RQ_TYPE_OWN && rq_type != RQ_TYPE_SHARED && rq_type != RQ_TYPE_NONE) ||
        (response && response != RESPONSE_32 && response != RESPONSE_64) ||
        prm_get(in, QPC_INLINE_RECEIVE) > 2 ||
        SEGMENT_SIZE << prm_get(in, QPC_LOG_RQ_STRIDE) > MAX_RECEIVE_WQE)
        return STATUS_BAD_PARAMETER;
    qp->pd = prm_get(in, QPC_PD);
    if (!uar || !send_cq || !receive_cq || (rq_type == RQ_TYPE_SHARED && !srq) ||
        !object_use(object, OBJECT_PD, qp->pd) || !take_rings(call))
        return STATUS_BAD_RESOURCE;

    qp->uar = uar->uar;
    qp->send_cq = send_cq->cq;
    qp->receive_cq = receive_cq->cq;
    qp->rq = srq ? srq->rq : NULL;
    qp->user_index = prm_get(in, QPC_USER_INDEX);
    qp->is_datagram = service == SERVICE_UD;
    qp->inline_response = 32 * (response & 0xf);
    qp->inline_receive = 32 * prm_get(in, QPC_INLINE_RECEIVE);
    qp->offloads_rendezvous = prm_get(in, QPC_OFFLOAD) == OFFLOAD_RENDEZVOUS;
    if (qp->offloads_rendezvous && (qp->sq.blocks || !qp->rq || !qp->rq->tags))
        return STATUS_BAD_PARAMETER;
    return devx_status(resource_start_qp(object));
}

static void take_right(struct qp_attrs *attrs, unsigned right, bool granted)
{
    attrs->access = (attrs->access & ~right) | (granted ? right : 0);
}

static void take_optional(struct qp_attrs *attrs, const uint8_t *in, uint32_t mask)
{
    if (mask & OPTIONAL_READ)
        take_right(attrs, IBV_ACCESS_REMOTE_READ, prm_get(in, QPC_READ));
    if (mask & OPTIONAL_WRITE)
        take_right(attrs, IBV_ACCESS_REMOTE_WRITE, prm_get(in, QPC_WRITE));
    if (mask & OPTIONAL_ATOMIC) {
        take_right(attrs, IBV_ACCESS_REMOTE_ATOMIC, prm_get(in, QPC_ATOMIC));
        attrs->atomic_mode = prm_get(in, QPC_ATOMIC_MODE);
    }
    if (mask & OPTIONAL_PKEY_INDEX)
        attrs->pkey_index = prm_get(in, PATH_PKEY_INDEX);
    if (mask & OPTIONAL_QKEY)
        attrs->qkey = prm_get(in, QPC_QKEY);
    if (mask & OPTIONAL_RNR_TIMER)
        attrs->min_rnr_timer = prm_get(in, QPC_MIN_RNR_TIMER);
    if (mask & OPTIONAL_PORT)
        attrs->port.number = prm_get(in, PATH_PORT);
}

static void take_connection(struct qp_attrs *attrs, const uint8_t *in)
{
    bool is_roce = port_is_roce(attrs->port);

    attrs->path = (struct path){
        .flow_label = prm_get(in, PATH_FLOW_LABEL),
        .dlid = prm_get(in, PATH_DLID),
        .udp_source_port = prm_get(in, PATH_UDP_PORT),
        .sgid_index = prm_get(in, PATH_SGID_INDEX),
        .sl = prm_get(in, is_roce ? PATH_PRIORITY : PATH_SL),
        .traffic_class = prm_get(in, PATH_TRAFFIC_CLASS),
        .hop_limit = prm_get(in, PATH_HOP_LIMIT),
        .is_global = is_roce || prm_get(in, PATH_GLOBAL),
    };
    if (port_gid_network(attrs->port, attrs->path.sgid_index) == NETWORK_ROCE_V2)
        attrs->path.traffic_class = prm_get(in, PATH_DSCP) << 2;
    memcpy(&attrs->path.dgid, in + PATH_DGID.offset / 8, sizeof(attrs->path.dgid));

    if (prm_get(in, PATH_PORT))
        attrs->port.number = prm_get(in, PATH_PORT);
    attrs->mtu = mtu_bytes(prm_get(in, QPC_MTU));
    attrs->log_max_message = prm_get(in, QPC_LOG_MAX_MESSAGE);
    attrs->dest_qpn = prm_get(in, QPC_REMOTE_QPN);
    attrs->receive_psn = prm_get(in, QPC_RECEIVE_PSN);
    attrs->max_reads_in = 1U << prm_get(in, QPC_LOG_READS_IN);
    attrs->min_rnr_timer = prm_get(in, QPC_MIN_RNR_TIMER);
}

static void take_retries(struct qp_attrs *attrs, const uint8_t *in)
{
    attrs->send_psn = prm_get(in, QPC_SEND_PSN);
    attrs->max_reads_out = 1U << prm_get(in, QPC_LOG_READS_OUT);
    attrs->retry_count = prm_get(in, QPC_RETRY_COUNT);
    attrs->rnr_retry = prm_get(in, QPC_RNR_RETRY);
    attrs->timeout = prm_get(in, PATH_TIMEOUT);
    attrs->log_backoff = prm_get(in, PATH_LOG_BACKOFF);
    attrs->log_ack_frequency = prm_get(in, QPC_LOG_ACK_FREQUENCY);
}

enum prm_status devx_modify_qp(struct firmware_call *call)
{
    static const struct transition {
        enum prm_opcode opcode;
        enum ibv_qp_state from;
        enum ibv_qp_state to;
    } transitions[] = {
        {OP_RST2INIT_QP, IBV_QPS_RESET, IBV_QPS_INIT},
        {OP_INIT2INIT_QP, IBV_QPS_INIT, IBV_QPS_INIT},
        {OP_INIT2RTR_QP, IBV_QPS_INIT, IBV_QPS_RTR},
        {OP_RTR2RTS_QP, IBV_QPS_RTR, IBV_QPS_RTS},
        {OP_RTS2RTS_QP, IBV_QPS_RTS, IBV_QPS_RTS},
        {OP_SQERR2RTS_QP, IBV_QPS_SQE, IBV_QPS_RTS},
        {OP_2ERR_QP, ANY_STATE, IBV_QPS_ERR},
        {OP_2RST_QP, ANY_STATE, IBV_QPS_RESET},
    };
    const struct transition *change = transitions;
    struct qp *qp = call->object->qp;
    struct qp_attrs attrs = qp->attrs;
    const uint8_t *in = call->in;

    while (change->opcode != prm_get(in, COMMAND_OPCODE))
        change++;
    engine_catch_up(qp);
    if (change->from != ANY_STATE) {
        if (qp->state != change->from)
            return STATUS_BAD_QP_STATE;
        take_optional(&attrs, in,
                      change->from == IBV_QPS_RESET ? UINT32_MAX : prm_get(in, QP_OPTIONAL_MASK));
    }
    if (change->opcode == OP_RST2INIT_QP)
        attrs.counter_set = prm_get(in, QPC_COUNTER_SET);
    if (change->opcode == OP_INIT2RTR_QP)
        take_connection(&attrs, in);
    if (change->opcode == OP_RTR2RTS_QP)
        take_retries(&attrs, in);
    return devx_status(qp_modify(qp, change->to, &attrs));
}

static void report_path(uint8_t *out, const struct qp_attrs *attrs)
{
    const struct path *path = &attrs->path;

    prm_set(out, PATH_PKEY_INDEX, attrs->pkey_index);
    prm_set(out, PATH_GLOBAL, path->is_global);
    prm_set(out, PATH_DLID, path->dlid);
    prm_set(out, PATH_TIMEOUT, attrs->timeout);
    prm_set(out, PATH_SGID_INDEX, path->sgid_index);
    prm_set(out, PATH_LOG_BACKOFF, attrs->log_backoff);
    prm_set(out, PATH_HOP_LIMIT, path->hop_limit);
    prm_set(out, PATH_TRAFFIC_CLASS, path->traffic_class);
    prm_set(out, PATH_FLOW_LABEL, path->flow_label);
    prm_set(out, PATH_DSCP, port_is_roce(attrs->port) ? path->traffic_class >> 2 : 0);
    prm_set(out, PATH_UDP_PORT, path->udp_source_port);
    prm_set(out, port_is_roce(attrs->port) ? PATH_PRIORITY : PATH_SL, path->sl);
    prm_set(out, PATH_PORT, attrs->port.number);
    memcpy(out + PATH_DGID.offset / 8, &path->dgid, sizeof(path->dgid));
}

enum prm_status devx_query_qp(struct firmware_call *call)
{
    const struct qp *qp = call->object->qp;
    const struct qp_attrs *attrs = &qp->attrs;
    uint8_t *out = call->out;

    /* The firmware numbers the states as verbs do, but for this one. */
    prm_set(out, QPC_STATE, qp->state == IBV_QPS_SQE ? 4 : qp->state);
    prm_set(out, QPC_SERVICE, qp->is_datagram ? SERVICE_UD : SERVICE_RC);
    prm_set(out, QPC_OFFLOAD, qp->offloads_rendezvous);
    prm_set(out, QPC_PD, qp->pd);
    prm_set(out, QPC_MTU, mtu_code(attrs->mtu));
    prm_set(out, QPC_LOG_MAX_MESSAGE, attrs->log_max_message);
    prm_set(out, QPC_LOG_SQ_SIZE, qp->sq.log_size);
    prm_set(out, QPC_COUNTER_SET, attrs->counter_set);
    prm_set(out, QPC_USER_INDEX, qp->user_index);
    prm_set(out, QPC_REMOTE_QPN, attrs->dest_qpn);
    prm_set(out, QPC_LOG_ACK_FREQUENCY, attrs->log_ack_frequency);
    prm_set(out, QPC_LOG_READS_OUT, log2_ceil(attrs->max_reads_out));
    prm_set(out, QPC_RETRY_COUNT, attrs->retry_count);
    prm_set(out, QPC_RNR_RETRY, attrs->rnr_retry);
    prm_set(out, QPC_SEND_PSN, qp->tx.sent_psn);
    prm_set(out, QPC_LOG_READS_IN, log2_ceil(attrs->max_reads_in));
    prm_set(out, QPC_ATOMIC_MODE, attrs->atomic_mode);
    prm_set(out, QPC_READ, !!(attrs->access & IBV_ACCESS_REMOTE_READ));
    prm_set(out, QPC_WRITE, !!(attrs->access & IBV_ACCESS_REMOTE_WRITE));
    prm_set(out, QPC_ATOMIC, !!(attrs->access & IBV_ACCESS_REMOTE_ATOMIC));
    prm_set(out, QPC_MIN_RNR_TIMER, attrs->min_rnr_timer);
    prm_set(out, QPC_RECEIVE_PSN, qp->rx.expected_psn);
    prm_set(out, QPC_QKEY, attrs->qkey);
    prm_set(out, QPC_BLOCKS_DONE, qp->tx.oldest);
    prm_set(out, QPC_BLOCKS_POSTED, qp->tx.posted);
    prm_set(out, QPC_INLINE_RESPONSE, qp->inline_response / 32UL * RESPONSE_32);
    prm_set(out, QPC_INLINE_RECEIVE, qp->inline_receive / 32);
    report_path(out, attrs);
    return STATUS_OK;
}
