/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program can ask about an identifier, in the kernel's layouts. */
#include "sim/cm/query.h"

#include "sim/cm/handshake.h"
#include "sim/nic/identity.h"

#include <errno.h>
#include <infiniband/sa.h>
#include <string.h>

#define REVERSIBLE 0x80
#define EXACTLY    0x80 /* the selector in front of an MTU, a rate or a lifetime */

static __be16 pkey_of(const struct cm_id *id)
{
    return id_has_device(id) ? htobe16(port_pkey(id->route.port, id->route.pkey_index)) : 0;
}

static struct gid own_gid(const struct cm_id *id)
{
    struct gid gid = {0};

    if (id_has_device(id))
        port_gid(id->route.port, id->route.path.sgid_index, &gid);
    return gid;
}

static __be64 service_of(const struct cm_id *id, const union cm_address *address)
{
    return htobe64((uint64_t)id->space << 16 | address_port(address));
}

static void describe(const struct cm_id *id, const union cm_address *source,
                     const union cm_address *destination, struct rdma_ucm_query_addr_resp *response)
{
    const struct port port = id->route.port;

    *response = (struct rdma_ucm_query_addr_resp){
        .node_guid = id_has_device(id) ? htobe64(device_guid(port.device)) : 0,
        .port_num = port.number,
        .pkey = pkey_of(id),
        .src_size = address_size(source),
        .dst_size = address_size(destination),
        .ibdev_index = port.device,
    };
    memcpy(&response->src_addr, source, response->src_size);
    memcpy(&response->dst_addr, destination, response->dst_size);
}

void query_addresses(const struct cm_id *id, struct rdma_ucm_query_addr_resp *response)
{
    describe(id, &id->source, &id->destination, response);
}

void query_gids(const struct cm_id *id, struct rdma_ucm_query_addr_resp *response)
{
    const union cm_address source = {.native = {.family = AF_IB,
                                                .pkey = pkey_of(id),
                                                .gid = own_gid(id),
                                                .service = service_of(id, &id->source)}};
    union cm_address destination = source;

    destination.native.gid = id->route.path.dgid;
    destination.native.service = service_of(id, &id->destination);
    describe(id, &source, &destination, response);
}

bool query_path(const struct cm_id *id, struct ib_path_rec_data *data)
{
    const struct cm_route *route = &id->route;
    const struct gid source = own_gid(id);
    struct ibv_path_record record;

    if (!route->mtu)
        return false;
    record = (struct ibv_path_record){
        .service_id = service_of(id, &id->destination),
        .dlid = htobe16(route->path.dlid),
        .slid = htobe16(port_lid(route->port)),
        .flowlabel_hoplimit = htobe32(route->path.flow_label << 8 | route->path.hop_limit),
        .tclass = route->path.traffic_class,
        .reversible_numpath = REVERSIBLE,
        .pkey = pkey_of(id),
        .qosclass_sl = htobe16(route->path.sl),
        .mtu = EXACTLY | mtu_code(route->mtu),
        .rate = EXACTLY | IBV_RATE_MAX,
        .packetlifetime = EXACTLY | route->packet_life,
    };
    memcpy(&record.sgid, &source, sizeof(source));
    memcpy(&record.dgid, &route->path.dgid, sizeof(route->path.dgid));
    *data =
        (struct ib_path_rec_data){.flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL};
    memcpy(data->path_rec, &record, sizeof(record));
    return true;
}

static void attributes_for_init(const struct cm_id *id, struct ib_uverbs_qp_attr *attrs)
{
    attrs->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    attrs->pkey_index = id->route.pkey_index;
    attrs->port_num = id->route.port.number;
    if (id_has_connection(id))
        attrs->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (id_has_connection(id) && id->terms.reads_in)
        attrs->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
}

static void attributes_for_receiving(const struct cm_id *id, struct ib_uverbs_qp_attr *attrs)
{
    const struct path *path = &id->route.path;

    attrs->qp_attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                          IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    attrs->path_mtu = mtu_code(id->route.mtu);
    attrs->dest_qp_num = id->terms.peer_qpn;
    attrs->rq_psn = id->terms.receive_psn;
    attrs->max_dest_rd_atomic = id->terms.reads_in;
    attrs->ah_attr = (struct ib_uverbs_ah_attr){.dlid = path->dlid,
                                                .sl = path->sl,
                                                .is_global = path->is_global,
                                                .port_num = id->route.port.number};
    if (!path->is_global)
        return;
    attrs->ah_attr.grh = (struct ib_uverbs_global_route){.flow_label = path->flow_label,
                                                         .sgid_index = path->sgid_index,
                                                         .hop_limit = path->hop_limit,
                                                         .traffic_class = path->traffic_class};
    memcpy(attrs->ah_attr.grh.dgid, &path->dgid, sizeof(path->dgid));
}

static void attributes_for_sending(const struct cm_id *id, struct ib_uverbs_qp_attr *attrs)
{
    attrs->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                          IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    attrs->sq_psn = id->terms.send_psn;
    attrs->timeout =
        id->options.has_ack_timeout ? id->options.ack_timeout : handshake_ack_timeout(&id->route);
    attrs->retry_cnt = id->terms.retry_count;
    attrs->rnr_retry = id->terms.rnr_retry;
    attrs->max_rd_atomic = id->terms.reads_out;
}

int query_qp_attributes(const struct cm_id *id, uint32_t state, struct ib_uverbs_qp_attr *attrs)
{
    const bool knows_peer = id->state >= CM_REQUEST_RECEIVED;

    *attrs = (struct ib_uverbs_qp_attr){.qp_state = state};
    if (!id_has_device(id) || id->state > CM_ESTABLISHED || state > IBV_QPS_ERR)
        return EINVAL;
    /* Before it connects, Linux gives this answer whatever the question. */
    if (state == IBV_QPS_INIT || !id_has_connection(id))
        attributes_for_init(id, attrs);
    else if (state == IBV_QPS_RTR && knows_peer)
        attributes_for_receiving(id, attrs);
    else if (state == IBV_QPS_RTS && knows_peer)
        attributes_for_sending(id, attrs);
    else
        return EINVAL;
    return 0;
}
