/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that make, change and report queue pairs. */
#include "sim/devx/qp.h"

#include "sim/nic/dci.h"
#include "sim/nic/engine.h"
#include "sim/nic/identity.h"
#include "sim/nic/qp_state.h"
#include "sim/nic/rc.h"
#include "sim/nic/ud.h"

#include <string.h>

/* The context lies at the same place in every command and reply, and the path within it. */
#define QPC(offset, width) PRM_FIELD(0xc0 + (offset), width)
#define ADS(offset, width) QPC(0xc0 + (offset), width)

#define QP_OPT_PARAM_MASK PRM_FIELD(0x080, 32)
#define QP_ECE            PRM_FIELD(0x0a0, 32)
#define QP_WQ_UMEM_OFFSET PRM_FIELD(0x800, 64)
#define QP_WQ_UMEM_ID     PRM_FIELD(0x840, 32)

#define QPC_STATE                       QPC(0x000, 4)
#define QPC_LAG_TX_PORT_AFFINITY        QPC(0x004, 4)
#define QPC_ST                          QPC(0x008, 8)
#define QPC_OFFLOAD_TYPE                QPC(0x018, 4)
#define QPC_DP_ORDERING_0               QPC(0x026, 1)
#define QPC_DP_ORDERING_FORCE           QPC(0x027, 1)
#define QPC_PD                          QPC(0x028, 24)
#define QPC_MTU                         QPC(0x040, 3)
#define QPC_LOG_MSG_MAX                 QPC(0x043, 5)
#define QPC_LOG_RQ_SIZE                 QPC(0x049, 4)
#define QPC_LOG_RQ_STRIDE               QPC(0x04d, 3)
#define QPC_NO_SQ                       QPC(0x050, 1)
#define QPC_LOG_SQ_SIZE                 QPC(0x051, 4)
#define QPC_COUNTER_SET_ID              QPC(0x060, 8)
#define QPC_UAR_PAGE                    QPC(0x068, 24)
#define QPC_SEND_DBR_MODE               QPC(0x080, 2)
#define QPC_USER_INDEX                  QPC(0x088, 24)
#define QPC_REMOTE_QPN                  QPC(0x0a8, 24)
#define QPC_LOG_ACK_REQ_FREQ            QPC(0x380, 4)
#define QPC_LOG_SRA_MAX                 QPC(0x388, 3)
#define QPC_RETRY_COUNT                 QPC(0x38d, 3)
#define QPC_RNR_RETRY                   QPC(0x390, 3)
#define QPC_NEXT_SEND_PSN               QPC(0x3c8, 24)
#define QPC_LOG_NUM_DCI_STREAM_CHANNELS QPC(0x3e4, 4)
#define QPC_CQN_SND                     QPC(0x3e8, 24)
#define QPC_LOG_RRA_MAX                 QPC(0x488, 3)
#define QPC_ATOMIC_MODE                 QPC(0x48c, 4)
#define QPC_RRE                         QPC(0x490, 1)
#define QPC_RWE                         QPC(0x491, 1)
#define QPC_RAE                         QPC(0x492, 1)
#define QPC_DP_ORDERING_1               QPC(0x49c, 1)
#define QPC_MIN_RNR_NAK                 QPC(0x4a3, 5)
#define QPC_NEXT_RCV_PSN                QPC(0x4a8, 24)
#define QPC_CQN_RCV                     QPC(0x4e8, 24)
#define QPC_DBR_ADDR                    QPC(0x500, 64)
#define QPC_Q_KEY                       QPC(0x540, 32)
#define QPC_RQ_TYPE                     QPC(0x565, 3)
#define QPC_SRQN_RMPN_XRQN              QPC(0x568, 24)
#define QPC_HW_SQ_WQEBB_COUNTER         QPC(0x5a0, 16)
#define QPC_SW_SQ_WQEBB_COUNTER         QPC(0x5b0, 16)
#define QPC_CS_REQ                      QPC(0x630, 8)
#define QPC_CS_RES                      QPC(0x638, 8)
#define QPC_DBR_UMEM_ID                 QPC(0x720, 32)

#define ADS_PKEY_INDEX     ADS(0x010, 16)
#define ADS_GRH            ADS(0x028, 1)
#define ADS_RLID           ADS(0x030, 16)
#define ADS_ACK_TIMEOUT    ADS(0x040, 5)
#define ADS_SRC_ADDR_INDEX ADS(0x048, 8)
#define ADS_LOG_RTM        ADS(0x050, 4)
#define ADS_HOP_LIMIT      ADS(0x058, 8)
#define ADS_TCLASS         ADS(0x064, 8)
#define ADS_FLOW_LABEL     ADS(0x06c, 20)
#define ADS_RGID_RIP       ADS(0x080, 128)
#define ADS_DSCP           ADS(0x10a, 6)
#define ADS_UDP_SPORT      ADS(0x110, 16)
#define ADS_ETH_PRIO       ADS(0x121, 3)
#define ADS_SL             ADS(0x124, 4)
#define ADS_VHCA_PORT_NUM  ADS(0x128, 8)

#define OFFLOAD_RENDEZVOUS 1
#define CS_REQ_32          0x11
#define CS_REQ_64          0x22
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
    OPTIONAL_BOND_LINK = 1 << 15,
    OPTIONAL_PORT = 1 << 16,
};

static bool take_rings(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    struct qp *qp = call->qp;
    struct rq *rq = &qp->own_rq;
    size_t send_size = prm_get(in, QPC_NO_SQ) ? 0 : WQEBB_SIZE << prm_get(in, QPC_LOG_SQ_SIZE);
    size_t receive_size = 0;
    const __be32 *dbrec;
    uint8_t *rings;

    if (prm_get(in, QPC_RQ_TYPE) == RQ_TYPE_OWN) {
        rq->log_size = prm_get(in, QPC_LOG_RQ_SIZE);
        rq->log_entry_size = prm_get(in, QPC_LOG_RQ_STRIDE) + log2_ceil(SEGMENT_SIZE);
        receive_size = 1UL << (rq->log_size + rq->log_entry_size);
    }
    dbrec = (const __be32 *)devx_use_dbrec(call, prm_get(in, QPC_DBR_UMEM_ID),
                                           prm_get(in, QPC_DBR_ADDR));
    rings = devx_use_ring(call, (struct umem_range){prm_get(in, QP_WQ_UMEM_ID),
                                                    prm_get(in, QP_WQ_UMEM_OFFSET),
                                                    receive_size + send_size, false});
    if (!dbrec || !rings)
        return false;
    rq->entries = receive_size ? rings : NULL;
    rq->dbrec = dbrec + MLX5_RCV_DBR;
    qp->sq.bbs = send_size ? rings + receive_size : NULL;
    qp->sq.dbrec = dbrec + MLX5_SND_DBR;
    qp->sq.log_size = send_size ? prm_get(in, QPC_LOG_SQ_SIZE) : 0;
    return true;
}

static const struct qp_ops *ops_of(enum qp_type type)
{
    static const struct qp_ops *const all[] = {
        [QP_RC] = &rc_ops, [QP_UD] = &ud_ops, [QP_DCI] = &dci_ops};

    return type < COUNT_OF(all) && (type != QP_DCI || has_feature(FEATURE_DC)) ? all[type] : NULL;
}

enum prm_status devx_create_qp(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    struct uar *uar = call->use->uar(call, prm_get(in, QPC_UAR_PAGE));
    struct cq *send_cq = call->use->cq(call, prm_get(in, QPC_CQN_SND));
    struct cq *receive_cq = call->use->cq(call, prm_get(in, QPC_CQN_RCV));
    enum rq_type rq_type = prm_get(in, QPC_RQ_TYPE);
    struct rq *srq =
        rq_type == RQ_TYPE_SHARED ? call->use->srq(call, prm_get(in, QPC_SRQN_RMPN_XRQN)) : NULL;
    const struct qp_ops *ops = ops_of(prm_get(in, QPC_ST));
    unsigned response = prm_get(in, QPC_CS_REQ);
    struct qp *qp = call->qp;

    if (!ops ||
        (ops->type == QP_DCI &&
         (rq_type == RQ_TYPE_OWN || prm_get(in, QPC_LOG_NUM_DCI_STREAM_CHANNELS))) ||
        prm_get(in, QPC_SEND_DBR_MODE) ||
        (rq_type != RQ_TYPE_OWN && rq_type != RQ_TYPE_SHARED && rq_type != RQ_TYPE_NONE) ||
        (response && response != CS_REQ_32 && response != CS_REQ_64) ||
        prm_get(in, QPC_CS_RES) > 2 ||
        SEGMENT_SIZE << prm_get(in, QPC_LOG_RQ_STRIDE) > MAX_RECEIVE_WQE)
        return STATUS_BAD_PARAMETER;
    qp->pd = prm_get(in, QPC_PD);
    if (!uar || !send_cq || !receive_cq || (rq_type == RQ_TYPE_SHARED && !srq) ||
        !call->use->pd(call, qp->pd) || !take_rings(call))
        return STATUS_BAD_RESOURCE;

    qp->uar = uar;
    qp->send_cq = send_cq;
    qp->receive_cq = receive_cq;
    qp->rq = srq;
    qp->user_index = prm_get(in, QPC_USER_INDEX);
    qp->ops = ops;
    qp->inline_response = 32 * (response & 0xf);
    qp->inline_receive = 32 * prm_get(in, QPC_CS_RES);
    qp->offloads_rendezvous = prm_get(in, QPC_OFFLOAD_TYPE) == OFFLOAD_RENDEZVOUS;
    if (qp->offloads_rendezvous && (ops->type != QP_RC || qp->sq.bbs || !qp->rq || !qp->rq->tags))
        return STATUS_BAD_PARAMETER;
    qp->cannot_fault = !has_feature(FEATURE_MEMORY_FAULTS);
    if (prm_get(in, QP_ECE) && !has_feature(FEATURE_ECE))
        return STATUS_BAD_PARAMETER;
    prm_set(call->out, REPLY_ECE, ece_offered(prm_get(in, QP_ECE)));
    return STATUS_OK;
}

static void take_right(struct qp_attrs *attrs, unsigned right, bool granted)
{
    attrs->access = (attrs->access & ~right) | (granted ? right : 0);
}

static void take_optional(struct qp_attrs *attrs, const uint8_t *in, uint32_t mask)
{
    if (mask & OPTIONAL_READ)
        take_right(attrs, IBV_ACCESS_REMOTE_READ, prm_get(in, QPC_RRE));
    if (mask & OPTIONAL_WRITE)
        take_right(attrs, IBV_ACCESS_REMOTE_WRITE, prm_get(in, QPC_RWE));
    if (mask & OPTIONAL_ATOMIC) {
        take_right(attrs, IBV_ACCESS_REMOTE_ATOMIC, prm_get(in, QPC_RAE));
        attrs->atomic_mode = prm_get(in, QPC_ATOMIC_MODE);
    }
    if (mask & OPTIONAL_PKEY_INDEX)
        attrs->pkey_index = prm_get(in, ADS_PKEY_INDEX);
    if (mask & OPTIONAL_QKEY)
        attrs->qkey = prm_get(in, QPC_Q_KEY);
    if (mask & OPTIONAL_RNR_TIMER)
        attrs->min_rnr_timer = prm_get(in, QPC_MIN_RNR_NAK);
    if (mask & OPTIONAL_BOND_LINK)
        attrs->bond_link = prm_get(in, QPC_LAG_TX_PORT_AFFINITY);
    if (mask & OPTIONAL_PORT)
        attrs->port.number = prm_get(in, ADS_VHCA_PORT_NUM);
}

static void take_connection(struct qp_attrs *attrs, const uint8_t *in)
{
    bool is_roce = port_is_roce(attrs->port);

    attrs->path = (struct path){
        .flow_label = prm_get(in, ADS_FLOW_LABEL),
        .dlid = prm_get(in, ADS_RLID),
        .udp_source_port = prm_get(in, ADS_UDP_SPORT),
        .sgid_index = prm_get(in, ADS_SRC_ADDR_INDEX),
        .sl = prm_get(in, is_roce ? ADS_ETH_PRIO : ADS_SL),
        .traffic_class = prm_get(in, ADS_TCLASS),
        .hop_limit = prm_get(in, ADS_HOP_LIMIT),
        .is_global = is_roce || prm_get(in, ADS_GRH),
    };
    if (port_gid_network(attrs->port, attrs->path.sgid_index) == NETWORK_ROCE_V2)
        attrs->path.traffic_class = prm_get(in, ADS_DSCP) << 2;
    memcpy(&attrs->path.dgid, in + ADS_RGID_RIP.offset / 8, sizeof(attrs->path.dgid));

    if (prm_get(in, ADS_VHCA_PORT_NUM))
        attrs->port.number = prm_get(in, ADS_VHCA_PORT_NUM);
    attrs->mtu = mtu_bytes(prm_get(in, QPC_MTU));
    attrs->log_max_message = prm_get(in, QPC_LOG_MSG_MAX);
    attrs->dest_qpn = prm_get(in, QPC_REMOTE_QPN);
    attrs->receive_psn = prm_get(in, QPC_NEXT_RCV_PSN);
    attrs->max_reads_in = 1U << prm_get(in, QPC_LOG_RRA_MAX);
    attrs->min_rnr_timer = prm_get(in, QPC_MIN_RNR_NAK);
    attrs->ordering = prm_get(in, QPC_DP_ORDERING_1) << 1 | prm_get(in, QPC_DP_ORDERING_0);
    attrs->forces_ordering = prm_get(in, QPC_DP_ORDERING_FORCE);
    attrs->ece = prm_get(in, QP_ECE);
}

static void take_retries(struct qp_attrs *attrs, const uint8_t *in)
{
    attrs->send_psn = prm_get(in, QPC_NEXT_SEND_PSN);
    attrs->max_reads_out = 1U << prm_get(in, QPC_LOG_SRA_MAX);
    attrs->retry_count = prm_get(in, QPC_RETRY_COUNT);
    attrs->rnr_retry = prm_get(in, QPC_RNR_RETRY);
    attrs->timeout = prm_get(in, ADS_ACK_TIMEOUT);
    attrs->log_backoff = prm_get(in, ADS_LOG_RTM);
    attrs->log_ack_frequency = prm_get(in, QPC_LOG_ACK_REQ_FREQ);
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
    struct qp *qp = call->qp;
    struct qp_attrs attrs = qp->attrs;
    const uint8_t *in = call->in;

    while (change->opcode != prm_get(in, COMMAND_OPCODE))
        change++;
    engine_catch_up(qp);
    if (change->from != ANY_STATE) {
        if (qp->state != change->from)
            return STATUS_BAD_QP_STATE;
        take_optional(&attrs, in,
                      change->from == IBV_QPS_RESET ? UINT32_MAX : prm_get(in, QP_OPT_PARAM_MASK));
    }
    if (change->opcode == OP_RST2INIT_QP)
        attrs.counter_set = prm_get(in, QPC_COUNTER_SET_ID);
    if (change->opcode == OP_INIT2RTR_QP) {
        take_connection(&attrs, in);
        prm_set(call->out, REPLY_ECE, ece_accepted(attrs.ece));
    }
    if (change->opcode == OP_RTR2RTS_QP)
        take_retries(&attrs, in);
    return devx_status(qp_modify(qp, change->to, &attrs));
}

static void report_path(uint8_t *out, const struct qp_attrs *attrs)
{
    const struct path *path = &attrs->path;

    prm_set(out, ADS_PKEY_INDEX, attrs->pkey_index);
    prm_set(out, ADS_GRH, path->is_global);
    prm_set(out, ADS_RLID, path->dlid);
    prm_set(out, ADS_ACK_TIMEOUT, attrs->timeout);
    prm_set(out, ADS_SRC_ADDR_INDEX, path->sgid_index);
    prm_set(out, ADS_LOG_RTM, attrs->log_backoff);
    prm_set(out, ADS_HOP_LIMIT, path->hop_limit);
    prm_set(out, ADS_TCLASS, path->traffic_class);
    prm_set(out, ADS_FLOW_LABEL, path->flow_label);
    prm_set(out, ADS_DSCP, port_is_roce(attrs->port) ? path->traffic_class >> 2 : 0);
    prm_set(out, ADS_UDP_SPORT, path->udp_source_port);
    prm_set(out, port_is_roce(attrs->port) ? ADS_ETH_PRIO : ADS_SL, path->sl);
    prm_set(out, ADS_VHCA_PORT_NUM, attrs->port.number);
    memcpy(out + ADS_RGID_RIP.offset / 8, &path->dgid, sizeof(path->dgid));
}

enum prm_status devx_query_qp(struct firmware_call *call)
{
    const struct qp *qp = call->qp;
    const struct qp_attrs *attrs = &qp->attrs;
    uint8_t *out = call->out;

    /* The firmware numbers the states as verbs do, but for this one. */
    prm_set(out, QPC_STATE, qp->state == IBV_QPS_SQE ? 4 : qp->state);
    prm_set(out, QPC_ST, qp->ops->type);
    prm_set(out, QPC_OFFLOAD_TYPE, qp->offloads_rendezvous);
    prm_set(out, QPC_LAG_TX_PORT_AFFINITY, qp_bond_link(qp));
    prm_set(out, QPC_DP_ORDERING_0, attrs->ordering & 1);
    prm_set(out, QPC_DP_ORDERING_1, attrs->ordering >> 1);
    prm_set(out, QPC_DP_ORDERING_FORCE, attrs->forces_ordering);
    prm_set(out, QPC_PD, qp->pd);
    prm_set(out, QPC_MTU, mtu_code(attrs->mtu));
    prm_set(out, QPC_LOG_MSG_MAX, attrs->log_max_message);
    prm_set(out, QPC_LOG_SQ_SIZE, qp->sq.log_size);
    prm_set(out, QPC_COUNTER_SET_ID, attrs->counter_set);
    prm_set(out, QPC_USER_INDEX, qp->user_index);
    prm_set(out, QPC_REMOTE_QPN, attrs->dest_qpn);
    prm_set(out, QPC_LOG_ACK_REQ_FREQ, attrs->log_ack_frequency);
    prm_set(out, QPC_LOG_SRA_MAX, log2_ceil(attrs->max_reads_out));
    prm_set(out, QPC_RETRY_COUNT, attrs->retry_count);
    prm_set(out, QPC_RNR_RETRY, attrs->rnr_retry);
    prm_set(out, QPC_NEXT_SEND_PSN, qp->tx.sent_psn);
    prm_set(out, QPC_LOG_RRA_MAX, log2_ceil(attrs->max_reads_in));
    prm_set(out, QPC_ATOMIC_MODE, attrs->atomic_mode);
    prm_set(out, QPC_RRE, !!(attrs->access & IBV_ACCESS_REMOTE_READ));
    prm_set(out, QPC_RWE, !!(attrs->access & IBV_ACCESS_REMOTE_WRITE));
    prm_set(out, QPC_RAE, !!(attrs->access & IBV_ACCESS_REMOTE_ATOMIC));
    prm_set(out, QPC_MIN_RNR_NAK, attrs->min_rnr_timer);
    prm_set(out, QPC_NEXT_RCV_PSN, qp->rx.expected_psn);
    prm_set(out, QPC_Q_KEY, attrs->qkey);
    prm_set(out, QPC_HW_SQ_WQEBB_COUNTER, qp->tx.oldest);
    prm_set(out, QPC_SW_SQ_WQEBB_COUNTER, qp->tx.posted);
    prm_set(out, QPC_CS_REQ, qp->inline_response / 32UL * CS_REQ_32);
    prm_set(out, QPC_CS_RES, qp->inline_receive / 32);
    report_path(out, attrs);
    return STATUS_OK;
}
