/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts the limits and the costs into UCT's terms. */
#include "uct/ib/iface/query.h"

#include "uct/ib/iface/speed.h"

enum {
    ZERO_COPY_ALIGNMENT = 512 /* the largest PCIe payload */
};

/* Stock's figures: lower ones would change which protocols a job uses, before any is measured. */
#define RECEIVE_OVERHEAD     40e-9
#define LATENCY_PER_ENDPOINT 1e-9
#define LATENCY_OF_DC        60e-9
#define LATENCY_OF_XRC       30e-9 /* rcx's own: whoever asks for XRC prefers it to DC */

/* By this, UCP leaves RC for DC as a job grows. */
static ucs_linear_func_t latency(const rcx_iface_t *iface, double extra)
{
    double base = iface->facts.latency;

    if (iface->plan.service == RCX_SERVICE_XRC)
        return ucs_linear_func_make(base + LATENCY_OF_XRC + extra, 0);
    return iface->plan.service == RCX_SERVICE_DC
               ? ucs_linear_func_make(base + LATENCY_OF_DC + extra, 0)
               : ucs_linear_func_make(base + extra, LATENCY_PER_ENDPOINT);
}

static void describe_transfers(const rcx_iface_t *iface, uct_iface_attr_t *attr)
{
    size_t segment = iface->plan.segment_size;

    attr->cap.am.max_short = iface->limits.short_send - RCX_AM_HEADER_SIZE;
    attr->cap.am.max_bcopy = attr->cap.am.max_zcopy = segment - RCX_AM_HEADER_SIZE;
    attr->cap.am.max_hdr =
        rcx_min(rcx_max_am_zcopy_header(iface->tx.format), attr->cap.am.max_zcopy);
    attr->cap.am.max_iov = RCX_MAX_AM_IOV;

    attr->cap.put.max_short = iface->limits.short_put;
    attr->cap.put.max_bcopy = attr->cap.get.max_bcopy = segment;
    attr->cap.put.max_zcopy = iface->port.max_message;
    attr->cap.put.max_iov = attr->cap.get.max_iov = rcx_max_iov(iface->tx.format, 1);
    attr->cap.get.min_zcopy = iface->plan.tx.scatter + 1;
    attr->cap.get.max_zcopy = iface->plan.max_get;

    attr->cap.am.opt_zcopy_align = attr->cap.put.opt_zcopy_align = attr->cap.get.opt_zcopy_align =
        ZERO_COPY_ALIGNMENT;
    attr->cap.am.align_mtu = attr->cap.put.align_mtu = attr->cap.get.align_mtu =
        rcx_mtu_bytes(iface->port.address.mtu);
}

static void describe_atomics(const rcx_iface_t *iface, uct_iface_attr_t *attr)
{
    attr->cap.atomic32.op_flags = iface->limits.atomics32.post;
    attr->cap.atomic32.fop_flags = iface->limits.atomics32.fetch;
    attr->cap.atomic64.op_flags = iface->limits.atomics64.post;
    attr->cap.atomic64.fop_flags = iface->limits.atomics64.fetch;
    if (iface->limits.atomics64.fetch != 0 || iface->limits.atomics32.fetch != 0)
        attr->cap.flags |= rcx_caps_have_pci_atomics(&iface->caps) ? UCT_IFACE_FLAG_ATOMIC_CPU
                                                                   : UCT_IFACE_FLAG_ATOMIC_DEVICE;
}

static void describe_tags(const rcx_iface_t *iface, uct_iface_attr_t *attr)
{
    attr->cap.flags |= UCT_IFACE_FLAG_TAG_EAGER_SHORT | UCT_IFACE_FLAG_TAG_EAGER_BCOPY |
                       UCT_IFACE_FLAG_TAG_EAGER_ZCOPY | UCT_IFACE_FLAG_TAG_RNDV_ZCOPY;
    attr->cap.tag.eager.max_short = iface->limits.short_send - RCX_TAG_HEADER_SIZE;
    attr->cap.tag.eager.max_bcopy = iface->plan.tag_segment_size - RCX_TAG_HEADER_SIZE;
    attr->cap.tag.eager.max_zcopy = iface->limits.tag_zcopy - RCX_TAG_HEADER_SIZE;
    attr->cap.tag.eager.max_iov =
        rcx_max_iov(iface->tx.format, rcx_inline_segments(RCX_TAG_HEADER_SIZE));
    attr->cap.tag.rndv.max_hdr = iface->tags->rendezvous_header_room + RCX_RENDEZVOUS_SPILL;
    attr->cap.tag.rndv.max_zcopy = attr->cap.tag.recv.max_zcopy = iface->port.max_message;
    attr->cap.tag.rndv.max_iov = attr->cap.tag.recv.max_iov = 1;
    attr->cap.tag.recv.max_outstanding = iface->plan.tags;
}

ucs_status_t rcx_iface_query(uct_iface_h tl_iface, uct_iface_attr_t *attr)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    uint8_t packed[RCX_ADDRESS_MAX_LENGTH];

    uct_base_iface_query(&iface->base, attr);
    attr->cap.flags = rcx_release.inter_node_flag | UCT_IFACE_FLAG_CB_SYNC |
                      UCT_IFACE_FLAG_PENDING | UCT_IFACE_FLAG_AM_SHORT | UCT_IFACE_FLAG_AM_BCOPY |
                      UCT_IFACE_FLAG_AM_ZCOPY | UCT_IFACE_FLAG_PUT_SHORT |
                      UCT_IFACE_FLAG_PUT_BCOPY | UCT_IFACE_FLAG_PUT_ZCOPY |
                      UCT_IFACE_FLAG_GET_BCOPY | UCT_IFACE_FLAG_GET_ZCOPY |
                      UCT_IFACE_FLAG_EP_CHECK | UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE |
                      UCT_IFACE_FLAG_ERRHANDLE_REMOTE_MEM | UCT_IFACE_FLAG_ERRHANDLE_ZCOPY_BUF;
    attr->cap.flags |= rcx_release.put_am_order_flag;
    attr->cap.event_flags =
        UCT_IFACE_FLAG_EVENT_FD | UCT_IFACE_FLAG_EVENT_RECV | UCT_IFACE_FLAG_EVENT_SEND_COMP;
    describe_transfers(iface, attr);
    describe_atomics(iface, attr);
    if (iface->tags != NULL)
        describe_tags(iface, attr);

    attr->device_addr_len = rcx_address_pack(&iface->port.address, packed);
    attr->dev_num_paths = iface->paths;
    attr->priority = iface->facts.priority;
    attr->bandwidth = iface->facts.bandwidth;
    attr->latency = latency(iface, 0);
    attr->overhead = RECEIVE_OVERHEAD;
    iface->transport->describe(iface, attr);
    return UCS_OK;
}

void rcx_iface_estimate(uct_iface_h tl_iface, rcx_payload_t payload, bool is_get,
                        rcx_estimate_t *estimate)
{
    const rcx_iface_t *iface = rcx_iface_of(tl_iface);
    const rcx_overheads_t *costs = &iface->plan.overheads;
    double fetch = payload == RCX_PAYLOAD_INLINE ? 0 : costs->fetch;

    *estimate = (rcx_estimate_t){
        .before_send = costs->post + (payload == RCX_PAYLOAD_COPIED ? costs->bcopy : 0),
        .after_send = costs->doorbell + (payload == RCX_PAYLOAD_ZERO_COPY ? costs->cqe : 0),
        .on_receive = RECEIVE_OVERHEAD,
        .bandwidth = rcx_speed_rating(iface, is_get),
        .latency = latency(iface, fetch),
        .max_inflight_eps = iface->plan.service == RCX_SERVICE_DC
                                ? iface->plan.dc.initiators
                                : rcx_max(iface->plan.tx.cq.count / iface->plan.ring_bbs, 1),
        .wants_path_for_messages = iface->plan.service == RCX_SERVICE_DC && iface->port.is_ndr,
    };
}
