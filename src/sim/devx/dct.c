/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands for DC targets. */
#include "sim/devx/dct.h"

#include "sim/nic/dct.h"
#include "sim/nic/identity.h"
#include "sim/nic/tag.h"

/* The context lies at the same place in the command and in the reply to a query. */
#define DCTC(offset, width) PRM_FIELD(0x80 + (offset), width)

#define DCTC_STATE               DCTC(0x004, 4)
#define DCTC_OFFLOAD_TYPE        DCTC(0x018, 4)
#define DCTC_DP_ORDERING_FORCE   DCTC(0x027, 1)
#define DCTC_USER_INDEX          DCTC(0x028, 24)
#define DCTC_CQN                 DCTC(0x048, 24)
#define DCTC_COUNTER_SET_ID      DCTC(0x060, 8)
#define DCTC_ATOMIC_MODE         DCTC(0x068, 4)
#define DCTC_RRE                 DCTC(0x06c, 1)
#define DCTC_RWE                 DCTC(0x06d, 1)
#define DCTC_RAE                 DCTC(0x06e, 1)
#define DCTC_DP_ORDERING_0       DCTC(0x073, 1)
#define DCTC_DP_ORDERING_1       DCTC(0x074, 1)
#define DCTC_CS_RES              DCTC(0x088, 8)
#define DCTC_MIN_RNR_NAK         DCTC(0x093, 5)
#define DCTC_SRQN_XRQN           DCTC(0x0a8, 24)
#define DCTC_PD                  DCTC(0x0c8, 24)
#define DCTC_TCLASS              DCTC(0x0e0, 8)
#define DCTC_FLOW_LABEL          DCTC(0x0ec, 20)
#define DCTC_DC_ACCESS_KEY       DCTC(0x100, 64)
#define DCTC_MTU                 DCTC(0x145, 3)
#define DCTC_PORT                DCTC(0x148, 8)
#define DCTC_PKEY_INDEX          DCTC(0x150, 16)
#define DCTC_MY_ADDR_INDEX       DCTC(0x168, 8)
#define DCTC_HOP_LIMIT           DCTC(0x178, 8)
#define DCTC_KEY_VIOLATION_COUNT DCTC(0x180, 32)
#define DCTC_DSCP                DCTC(0x1ba, 6)
#define DCTC_ECE                 DCTC(0x200, 32)

#define XRQ_DC_ACK_TIMEOUT      PRM_FIELD(0x83, 5)
#define XRQ_DC_MTU              PRM_FIELD(0x8d, 3)
#define XRQ_DC_PKEY_TABLE_INDEX PRM_FIELD(0x90, 16)
#define XRQ_DC_SL               PRM_FIELD(0xbc, 4)

#define STATE_DRAINED      2
#define OFFLOAD_RENDEZVOUS 1
#define CS_RES_64          2 /* there is no form for 32 bytes */

static struct qp_attrs attrs_of(const struct firmware_call *call)
{
    const uint8_t *in = call->in;
    struct qp_attrs attrs = {
        .path.flow_label = prm_get(in, DCTC_FLOW_LABEL),
        .path.sgid_index = prm_get(in, DCTC_MY_ADDR_INDEX),
        .path.traffic_class = prm_get(in, DCTC_TCLASS),
        .path.hop_limit = prm_get(in, DCTC_HOP_LIMIT),
        .dc_key = prm_get(in, DCTC_DC_ACCESS_KEY),
        .port = {call->device, prm_get(in, DCTC_PORT)},
        .pkey_index = prm_get(in, DCTC_PKEY_INDEX),
        .mtu = mtu_bytes(prm_get(in, DCTC_MTU)),
        .access = (prm_get(in, DCTC_RRE) ? IBV_ACCESS_REMOTE_READ : 0) |
                  (prm_get(in, DCTC_RWE) ? IBV_ACCESS_REMOTE_WRITE : 0) |
                  (prm_get(in, DCTC_RAE) ? IBV_ACCESS_REMOTE_ATOMIC : 0),
        .atomic_mode = prm_get(in, DCTC_ATOMIC_MODE),
        .max_reads_in = MAX_READS,
        .min_rnr_timer = prm_get(in, DCTC_MIN_RNR_NAK),
        .counter_set = prm_get(in, DCTC_COUNTER_SET_ID),
        .ordering = prm_get(in, DCTC_DP_ORDERING_1) << 1 | prm_get(in, DCTC_DP_ORDERING_0),
        .forces_ordering = prm_get(in, DCTC_DP_ORDERING_FORCE),
        .ece = prm_get(in, DCTC_ECE),
    };

    /* On a bond the field names the link that answers. */
    if (port_is_bonded(attrs.port)) {
        attrs.bond_link = attrs.port.number;
        attrs.port.number = 1;
    }
    if (port_gid_network(attrs.port, attrs.path.sgid_index) == NETWORK_ROCE_V2)
        attrs.path.traffic_class = prm_get(in, DCTC_DSCP) << 2;
    return attrs;
}

enum prm_status devx_create_dct(struct firmware_call *call)
{
    const uint8_t *in = call->in;
    unsigned cs_res = prm_get(in, DCTC_CS_RES);
    struct qp *dct = call->qp;

    dct->ops = &dct_ops;
    dct->send_cq = dct->receive_cq = call->use->cq(call, prm_get(in, DCTC_CQN));
    dct->rq = call->use->srq(call, prm_get(in, DCTC_SRQN_XRQN));
    dct->pd = prm_get(in, DCTC_PD);
    dct->user_index = prm_get(in, DCTC_USER_INDEX);
    dct->inline_receive = cs_res ? 64 : 0;
    dct->offloads_rendezvous = prm_get(in, DCTC_OFFLOAD_TYPE) == OFFLOAD_RENDEZVOUS;
    dct->attrs = attrs_of(call);
    if (!dct->receive_cq || !dct->rq || !call->use->pd(call, dct->pd))
        return STATUS_BAD_RESOURCE;
    if ((cs_res && cs_res != CS_RES_64) ||
        (dct->offloads_rendezvous && (!dct->rq->tags || !dct->rq->tags->dc.mtu)))
        return STATUS_BAD_PARAMETER;
    dct->cannot_fault = !has_feature(FEATURE_MEMORY_FAULTS);
    prm_set(call->out, REPLY_ECE, ece_accepted(dct->attrs.ece));
    return STATUS_OK;
}

enum prm_status devx_query_dct(struct firmware_call *call)
{
    const struct qp *dct = call->qp;
    const struct qp_attrs *attrs = &dct->attrs;
    uint8_t *out = call->out;

    prm_set(out, DCTC_STATE, dct->state == IBV_QPS_ERR ? STATE_DRAINED : 0);
    prm_set(out, DCTC_OFFLOAD_TYPE, dct->offloads_rendezvous);
    prm_set(out, DCTC_USER_INDEX, dct->user_index);
    prm_set(out, DCTC_COUNTER_SET_ID, attrs->counter_set);
    prm_set(out, DCTC_ATOMIC_MODE, attrs->atomic_mode);
    prm_set(out, DCTC_RRE, !!(attrs->access & IBV_ACCESS_REMOTE_READ));
    prm_set(out, DCTC_RWE, !!(attrs->access & IBV_ACCESS_REMOTE_WRITE));
    prm_set(out, DCTC_RAE, !!(attrs->access & IBV_ACCESS_REMOTE_ATOMIC));
    prm_set(out, DCTC_CS_RES, dct->inline_receive ? CS_RES_64 : 0);
    prm_set(out, DCTC_MIN_RNR_NAK, attrs->min_rnr_timer);
    prm_set(out, DCTC_PD, dct->pd);
    prm_set(out, DCTC_TCLASS, attrs->path.traffic_class);
    prm_set(out, DCTC_FLOW_LABEL, attrs->path.flow_label);
    prm_set(out, DCTC_DC_ACCESS_KEY, attrs->dc_key);
    prm_set(out, DCTC_MTU, mtu_code(attrs->mtu));
    prm_set(out, DCTC_PORT, attrs->bond_link ? attrs->bond_link : attrs->port.number);
    prm_set(out, DCTC_DP_ORDERING_0, attrs->ordering & 1);
    prm_set(out, DCTC_DP_ORDERING_1, attrs->ordering >> 1);
    prm_set(out, DCTC_DP_ORDERING_FORCE, attrs->forces_ordering);
    prm_set(out, DCTC_PKEY_INDEX, attrs->pkey_index);
    prm_set(out, DCTC_MY_ADDR_INDEX, attrs->path.sgid_index);
    prm_set(out, DCTC_HOP_LIMIT, attrs->path.hop_limit);
    prm_set(out, DCTC_KEY_VIOLATION_COUNT, dct->target.key_violations);
    prm_set(out, DCTC_DSCP, port_is_roce(attrs->port) ? attrs->path.traffic_class >> 2 : 0);
    return STATUS_OK;
}

enum prm_status devx_arm_dct(struct firmware_call *call)
{
    call->qp->target.is_armed = true;
    return STATUS_OK;
}

enum prm_status devx_set_xrq_dc_params(struct firmware_call *call)
{
    const struct tag_dc_params params = {
        .mtu = mtu_bytes(prm_get(call->in, XRQ_DC_MTU)),
        .pkey_index = prm_get(call->in, XRQ_DC_PKEY_TABLE_INDEX),
        .sl = prm_get(call->in, XRQ_DC_SL),
        .timeout = prm_get(call->in, XRQ_DC_ACK_TIMEOUT),
    };
    struct tag_list *tags = call->rq->tags;

    if (!tags || !tags->is_for_dc || !params.mtu || params.pkey_index >= MAX_PKEYS)
        return STATUS_BAD_PARAMETER;
    tags->dc = params;
    return STATUS_OK;
}
