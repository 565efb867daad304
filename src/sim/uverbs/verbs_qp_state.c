/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands that change and report the state of a queue pair. */
#include "sim/base/options.h"
#include "sim/nic/engine.h"
#include "sim/nic/identity.h"
#include "sim/nic/qp_state.h"
#include "sim/nic/xrc.h"
#include "sim/uverbs/command.h"

#include <errno.h>
#include <string.h>

#define CONTROLLED_QKEY 0x80000000U /* for privileged programs alone */
#define FLOW_LABEL_MASK 0xfffff
#define MODIFY_OOO_DP   (1 << 0) /* older headers lack it */

#define PLACE   (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define RETRIES (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define CONNECTION                                                                                 \
    (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |   \
     IBV_QP_MIN_RNR_TIMER)

#define RESPONDING (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RTS_EXTRAS                                                                                 \
    (IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_PATH_MIG_STATE)
#define DCT_QUERY                                                                                  \
    (IBV_QP_STATE | PLACE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_AV |               \
     IBV_QP_PATH_MTU)

/* The attributes that a move to INIT, RTR or RTS requires when it is a new state, and allows. */
static const struct mask_rule {
    enum qp_type type;
    enum ibv_qp_state to;
    uint32_t required;
    uint32_t optional;
} mask_rules[] = {
    {QP_RC, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS, PLACE | IBV_QP_ACCESS_FLAGS},
    {QP_RC, IBV_QPS_RTR, CONNECTION, IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS},
    {QP_RC, IBV_QPS_RTS, IBV_QP_SQ_PSN | RETRIES, RTS_EXTRAS},
    /* The kernel drops the attributes of the half that an XRC QP lacks. */
    {QP_XRC_INITIATOR, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS, PLACE | IBV_QP_ACCESS_FLAGS},
    {QP_XRC_INITIATOR, IBV_QPS_RTR, CONNECTION & ~RESPONDING,
     RESPONDING | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS},
    {QP_XRC_INITIATOR, IBV_QPS_RTS, IBV_QP_SQ_PSN | RETRIES, RTS_EXTRAS},
    {QP_XRC_TARGET, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS, PLACE | IBV_QP_ACCESS_FLAGS},
    {QP_XRC_TARGET, IBV_QPS_RTR, CONNECTION, IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS},
    {QP_XRC_TARGET, IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT, RETRIES | RTS_EXTRAS},
    {QP_UD, IBV_QPS_INIT, PLACE | IBV_QP_QKEY, PLACE | IBV_QP_QKEY},
    {QP_UD, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {QP_UD, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY},
    {QP_DCI, IBV_QPS_INIT, PLACE, PLACE},
    {QP_DCI, IBV_QPS_RTR, IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV},
    {QP_DCI, IBV_QPS_RTS, IBV_QP_SQ_PSN | RETRIES, IBV_QP_MIN_RNR_TIMER},
    {QP_DCT, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS, 0},
    {QP_DCT, IBV_QPS_RTR, IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU, 0},
};

static bool mask_fits(enum qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
                      uint32_t mask)
{
    uint32_t required = type == QP_DCI || type == QP_DCT ? IBV_QP_STATE : 0;
    uint32_t optional = IBV_QP_STATE;

    /* A target goes to RTR once, and no further. */
    if (type == QP_DCT && (to != from + 1 || to > IBV_QPS_RTR))
        return false;
    for (const struct mask_rule *rule = mask_rules; rule < mask_rules + COUNT_OF(mask_rules);
         rule++) {
        if (rule->type == type && rule->to == to) {
            required |= to == from + 1 ? rule->required : 0;
            optional |= rule->optional;
        }
    }
    return (mask & required) == required && !(mask & ~(required | optional));
}

/* NULL unless verbs made it. */
static struct object *find_qp(struct context *context, uint32_t handle)
{
    struct object *object = object_find_any(context, handle);

    if (object && object->type == OBJECT_XRC_TARGET) {
        xrc_handle_refresh(object->qp);
        object->verbs_qp.state = object->qp->state;
    }
    return object && object_is_qp(object) && !object->is_devx ? object : NULL;
}

static struct path path_from(const struct ib_uverbs_qp_dest *dest)
{
    struct path path = {
        .flow_label = dest->flow_label,
        .dlid = dest->dlid,
        .sgid_index = dest->sgid_index,
        .sl = dest->sl & 0xf,
        .traffic_class = dest->traffic_class,
        .hop_limit = dest->hop_limit,
        .is_global = dest->is_global,
    };

    memcpy(&path.dgid, dest->dgid, sizeof(path.dgid));
    return path;
}

/* The driver allocates one for each port, and shows it under hw_counters. Set 0 is no port's. */
static uint8_t port_counter_set(struct port port)
{
    return 0x10 * (port.device + 1) + port.number;
}

static uint8_t read_depth(uint8_t wanted)
{
    return wanted > MAX_READS ? wanted : 1U << log2_ceil(wanted);
}

/* The kernel checks few ranges: a value too wide for its field loses its high bits. */
static void apply_mask(struct qp_attrs *attrs, const struct ib_uverbs_modify_qp *request)
{
    uint32_t mask = request->attr_mask;

    if (mask & IBV_QP_PORT)
        attrs->port.number = request->port_num;
    if (mask & IBV_QP_PKEY_INDEX)
        attrs->pkey_index = request->pkey_index;
    if (mask & IBV_QP_QKEY)
        attrs->qkey = request->qkey;
    if (mask & IBV_QP_MIN_RNR_TIMER)
        attrs->min_rnr_timer = request->min_rnr_timer % 32;
    if (mask & IBV_QP_SQ_PSN)
        attrs->send_psn = request->sq_psn;
    if (mask & IBV_QP_AV)
        attrs->path = path_from(&request->dest);
    if (mask & IBV_QP_PATH_MTU)
        attrs->mtu = mtu_bytes(request->path_mtu);

    /* The rest come in two sets, each whole or not at all. */
    if (mask & IBV_QP_DEST_QPN) {
        attrs->dest_qpn = request->dest_qp_num & QPN_MASK;
        attrs->receive_psn = request->rq_psn;
        attrs->max_reads_in = read_depth(request->max_dest_rd_atomic);
    }
    if (mask & IBV_QP_TIMEOUT) {
        attrs->timeout = request->timeout % 32;
        attrs->retry_count = request->retry_cnt % 8;
        attrs->rnr_retry = request->rnr_retry % 8;
        attrs->max_reads_out = read_depth(request->max_rd_atomic);
        attrs->log_ack_frequency = 8;
    }
}

/* Reads and atomics need a depth as well as the right, and the two may come in either order. */
static void apply_access(struct qp_attrs *attrs, struct verbs_qp *kept,
                         const struct ib_uverbs_modify_qp *request)
{
    if (request->attr_mask & IBV_QP_ACCESS_FLAGS)
        kept->access = request->qp_access_flags & ACCESS_REMOTE;
    if (request->attr_mask & IBV_QP_MAX_DEST_RD_ATOMIC)
        kept->responder_depth = request->max_dest_rd_atomic;
    if (!(request->attr_mask & (IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_DEST_RD_ATOMIC)))
        return;
    attrs->access = kept->responder_depth ? kept->access : kept->access & IBV_ACCESS_REMOTE_WRITE;
    attrs->atomic_mode =
        has_feature(FEATURE_MASKED_ATOMICS) ? ATOMIC_MODE_UP_TO_8_BYTES : ATOMIC_MODE_STANDARD;
}

/* With no flow label, the kernel spreads connections over the ports by their QP numbers. */
static void complete_roce_path(struct qp_attrs *attrs, uint32_t qpn)
{
    struct path *path = &attrs->path;
    uint64_t hash = (uint64_t)qpn * attrs->dest_qpn;

    hash ^= hash >> 20;
    hash ^= hash >> 40;
    path->sl %= 8;
    if (port_gid_network(attrs->port, path->sgid_index) == NETWORK_ROCE_V2)
        path->udp_source_port = ibv_flow_label_to_udp_sport(
            path->flow_label ? path->flow_label : hash & FLOW_LABEL_MASK);
}

/* The kernel goes by the state that it remembers, and the firmware then by the true one. */
static int check_change(const struct qp *qp, enum ibv_qp_state from, enum ibv_qp_state to,
                        const struct ib_uverbs_modify_qp *request)
{
    uint32_t mask = request->attr_mask;
    uint8_t rate = request->dest.static_rate;

    if (to == IBV_QPS_SQD || (mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT)))
        return EOPNOTSUPP;
    if ((mask & IBV_QP_QKEY) && (request->qkey & CONTROLLED_QKEY))
        return EPERM;
    if (!mask_fits(qp->ops->type, from, to, mask) || (from == IBV_QPS_RESET && to == IBV_QPS_ERR))
        return EINVAL;
    if ((mask & IBV_QP_AV) &&
        (request->dest.port_num != qp->attrs.port.number ||
         (rate != IBV_RATE_MAX && (rate < IBV_RATE_2_5_GBPS || rate > IBV_RATE_600_GBPS))))
        return EINVAL;
    return to == IBV_QPS_RESET || to == IBV_QPS_ERR || from == qp->state ? 0 : EINVAL;
}

/* What libmlx5 adds to the request. Verbs have no way to ask for level 1. */
static int apply_driver_part(struct qp_attrs *attrs, const struct mlx5_ib_modify_qp *driver)
{
    if (driver->comp_mask & ~MODIFY_OOO_DP)
        return EOPNOTSUPP;
    if (driver->comp_mask) {
        attrs->ordering = ORDERING_ALL;
        attrs->forces_ordering = true;
    }
    if (driver->ece_options && has_feature(FEATURE_ECE))
        attrs->ece = driver->ece_options;
    return 0;
}

static int modify_qp(const struct command *command)
{
    const struct ib_uverbs_modify_qp *request = command->request;
    struct object *object = find_qp(command->context, request->qp_handle);
    enum ibv_qp_state from;
    enum ibv_qp_state to;
    struct verbs_qp kept;
    struct qp_attrs attrs;
    int error;

    if (!object)
        return object_lookup_error(command->context, request->qp_handle);
    engine_catch_up(object->qp);
    kept = object->verbs_qp;
    from = request->attr_mask & IBV_QP_CUR_STATE ? request->cur_qp_state : kept.state;
    to = request->attr_mask & IBV_QP_STATE ? request->qp_state : from;
    error = check_change(object->qp, from, to, request);
    if (!error && to != IBV_QPS_RESET && to != IBV_QPS_ERR)
        error = command_admit(command->context);
    if (error)
        return error;

    attrs = object->qp->attrs;
    if (object->type == OBJECT_DCT)
        attrs.max_reads_in = kept.responder_depth = MAX_READS;
    apply_mask(&attrs, request);
    apply_access(&attrs, &kept, request);
    if ((request->attr_mask & IBV_QP_AV) && port_is_roce(attrs.port))
        complete_roce_path(&attrs, object->qp->number);
    if (from == IBV_QPS_RESET && to == IBV_QPS_INIT)
        attrs.counter_set = port_counter_set(attrs.port);
    kept.state = to;
    error = apply_driver_part(&attrs, command->driver_request);
    if (!error)
        error = (object->type == OBJECT_XRC_TARGET ? xrc_handle_modify : qp_modify)(object->qp, to,
                                                                                    &attrs);
    if (error)
        return error;
    object->verbs_qp = kept;
    *(struct mlx5_ib_modify_qp_resp *)command->driver_response = (struct mlx5_ib_modify_qp_resp){
        .response_length = sizeof(struct mlx5_ib_modify_qp_resp),
        .dctn = object->type == OBJECT_DCT && to == IBV_QPS_RTR ? object->qp->number : 0,
        .ece_options = ece_accepted(attrs.ece),
    };
    command_note(command, IB_USER_VERBS_CMD_MODIFY_QP, object->qp->number);
    return 0;
}

static int modify_qp_extended(const struct command *command)
{
    struct ib_uverbs_ex_modify_qp_resp *response = command->response;

    response->response_length = sizeof(*response);
    return modify_qp(command);
}

static int query_qp(const struct command *command)
{
    const struct ib_uverbs_query_qp *request = command->request;
    struct ib_uverbs_query_qp_resp *response = command->response;
    struct object *object = find_qp(command->context, request->qp_handle);
    const struct qp_attrs *attrs;
    const struct qp *qp;

    if (!object)
        return object_lookup_error(command->context, request->qp_handle);
    qp = object->qp;
    if (object->type == OBJECT_DCT &&
        (object->verbs_qp.state != IBV_QPS_RTR || (request->attr_mask & ~DCT_QUERY)))
        return EINVAL;
    object->verbs_qp.state = qp->state;
    attrs = &qp->attrs;
    *response = (struct ib_uverbs_query_qp_resp){
        .dest.flow_label = attrs->path.flow_label,
        .dest.dlid = attrs->path.dlid,
        .dest.sgid_index = attrs->path.sgid_index,
        .dest.hop_limit = attrs->path.hop_limit,
        .dest.traffic_class = attrs->path.traffic_class,
        .dest.sl = attrs->path.sl,
        .dest.is_global = attrs->path.is_global,
        .dest.port_num = attrs->port.number,
        .max_recv_wr = qp->own_rq.entries ? 1U << qp->own_rq.log_size : 0,
        .max_recv_sge = (1U << qp->own_rq.log_entry_size) / SEGMENT_SIZE,
        .qkey = attrs->qkey,
        .rq_psn = qp->rx.expected_psn,
        .sq_psn = qp->tx.sent_psn,
        .dest_qp_num = attrs->dest_qpn,
        .qp_access_flags = attrs->access,
        .pkey_index = attrs->pkey_index,
        .qp_state = qp->state,
        .cur_qp_state = qp->state,
        .path_mtu = qp->ops->is_datagram ? IBV_MTU_4096 : mtu_code(attrs->mtu),
        .max_rd_atomic = attrs->max_reads_out,
        .max_dest_rd_atomic = attrs->max_reads_in,
        .min_rnr_timer = attrs->min_rnr_timer,
        .port_num = attrs->port.number,
        .timeout = attrs->timeout,
        .retry_cnt = attrs->retry_count,
        .rnr_retry = attrs->rnr_retry,
        .sq_sig_all = object->verbs_qp.signals_all,
    };
    memcpy(response->dest.dgid, &attrs->path.dgid, sizeof(response->dest.dgid));
    return 0;
}

const struct command_spec qp_state_commands[] = {
    {IB_USER_VERBS_CMD_MODIFY_QP, modify_qp, sizeof(struct ib_uverbs_modify_qp), 0, true},
    {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_MODIFY_QP, modify_qp_extended,
     sizeof(struct ib_uverbs_modify_qp), 0, true},
    {IB_USER_VERBS_CMD_QUERY_QP, query_qp, sizeof(struct ib_uverbs_query_qp),
     sizeof(struct ib_uverbs_query_qp_resp), false},
    {0},
};
