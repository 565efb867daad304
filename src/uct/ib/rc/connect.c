/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes our addresses, checks the peer's, and takes the QPs to it. */
#include "uct/ib/rc/connect.h"

#include "uct/abi/keys.h"
#include "uct/ib/conn/reach.h"
#include "uct/ib/iface/coalesce.h"
#include "uct/ib/rc/ep_address.h"

ucs_status_t rcx_rc_iface_address(uct_iface_h tl_iface, uct_iface_addr_t *address)
{
    *(uint8_t *)address = rcx_iface_of(tl_iface)->plan.tags != 0;
    return UCS_OK;
}

/*
 * The first release takes a peer with another letter than its own for stock, and refuses it
 * notifying puts. So an interface that expects those says no more than it must.
 */
static uint8_t features_in_signature(const rcx_iface_t *iface)
{
    bool keeps_plain = iface->rx.on_notify != NULL;
    bool can_yield = keeps_plain && iface->adapter.connects_by_devx;

    return (rcx_plan_places_directly(&iface->plan) && !can_yield ? RCX_EP_PLACES_DIRECTLY : 0) |
           (rcx_iface_takes_packs(iface) && !keeps_plain ? RCX_EP_TAKES_PACKS : 0);
}

static uint32_t signature_for(uint8_t features)
{
    return RCX_EP_SIGNATURE | RCX_EP_SIGNATURE_LETTERS[features / RCX_EP_TAKES_PACKS] << 16;
}

ucs_status_t rcx_rc_ep_address(uct_ep_h tl_ep, uct_ep_addr_t *address)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_of(tl_ep);
    const rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    const rcx_md_facts_t *facts = &iface->facts;
    uint8_t features = features_in_signature(iface);
    rcx_ep_address_t own = {
        .atomic_id = facts->atomics_unshifted && !iface->publishes_flush_key ? 0 : facts->atomic_id,
        .flags = RCX_EP_HAS_FLUSH_KEY | RCX_EP_IS_RCX | features |
                 (rcx_iface_takes_packs(iface) ? RCX_EP_TAKES_PACKS : 0) |
                 (facts->atomics_unshifted ? RCX_EP_ATOMICS_UNSHIFTED : 0),
        .flush_key = {facts->flush_key_high & 0xff, facts->flush_key_high >> 8},
    };

    rcx_put24(own.qpn, ep->qps.qp.handle.number);
    rcx_put24(own.tag_qpn,
              ep->qps.tag_qp != NULL ? ep->qps.tag_qp->handle.number : signature_for(features));
    ep->qps.hides_level_2 =
        rcx_plan_places_directly(&iface->plan) && !(features & RCX_EP_PLACES_DIRECTLY);
    memcpy(address, &own, iface->publishes_flush_key ? sizeof(own) : RCX_EP_ADDRESS_SHORT);
    return UCS_OK;
}

void rcx_rc_describe_addresses(const rcx_iface_t *iface, uct_iface_attr_t *attr)
{
    attr->cap.flags |= UCT_IFACE_FLAG_CONNECT_TO_EP;
    attr->iface_addr_len = 1;
    attr->ep_addr_len =
        iface->publishes_flush_key ? sizeof(rcx_ep_address_t) : RCX_EP_ADDRESS_SHORT;
}

static ucs_status_t check_iface_address(const rcx_iface_t *iface, const uint8_t *address,
                                        rcx_fault_t *fault)
{
    return rcx_check_tags_match(iface, *address, fault);
}

int rcx_rc_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params)
{
    return rcx_is_reachable(rcx_iface_of(tl_iface), params, check_iface_address);
}

/* The flags that a signature stands for; none if there is no signature. */
static uint8_t read_signature(const rcx_ep_address_t *address)
{
    for (unsigned features = 0; features < RCX_EP_IS_RCX; features += RCX_EP_TAKES_PACKS) {
        if (rcx_get24(address->tag_qpn) == signature_for(features))
            return RCX_EP_IS_RCX | features;
    }
    return 0;
}

static uint8_t flags_of(const rcx_rc_ep_t *ep, const rcx_ep_address_t *address)
{
    return address->flags != 0 || ep->qps.tag_qp != NULL ? address->flags : read_signature(address);
}

static rcx_peer_kind_t kind_of(const rcx_rc_ep_t *ep, const rcx_ep_address_t *address)
{
    if (address->flags == 0 && ep->qps.tag_qp != NULL)
        return RCX_PEER_UNKNOWN;
    return flags_of(ep, address) & RCX_EP_IS_RCX ? RCX_PEER_RCX : RCX_PEER_STOCK;
}

/* What can be seen to be wrong now must not show up as a time-out later. */
static ucs_status_t check_peer(const rcx_rc_ep_t *ep, const rcx_ep_address_t *address,
                               rcx_fault_t *fault)
{
    enum ibv_mtu own_mtu = rcx_rc_ep_iface(ep)->port.address.mtu;

    if (ep->qps.tag_qp != NULL && read_signature(address) != 0)
        return rcx_fail(
            fault, UCS_ERR_UNREACHABLE,
            "tag offload is on here but not at the peer; check TM_ENABLE on both sides");
    /* Stock takes the MTU that we publish, even where its own is smaller. */
    if (ep->conn.sender.peer.kind == RCX_PEER_STOCK && own_mtu != IBV_MTU_4096 &&
        ep->conn.sender.peer.address.mtu < own_mtu &&
        !rcx_address_is_from_rdmacm(&ep->conn.sender.peer.address))
        return rcx_fail(fault, UCS_ERR_UNREACHABLE,
                        "the MTU is %u here and %u at the peer, which runs stock and would not "
                        "settle on the smaller; set UCX_IB_PATH_MTU=%u on both sides",
                        rcx_mtu_bytes(own_mtu), rcx_mtu_bytes(ep->conn.sender.peer.address.mtu),
                        rcx_mtu_bytes(ep->conn.sender.peer.address.mtu));
    return UCS_OK;
}

static ucs_status_t read_ep_address(rcx_rc_ep_t *ep, const uct_ep_addr_t *packed, size_t length,
                                    rcx_ep_address_t *address, rcx_fault_t *fault)
{
    if (packed == NULL || length < RCX_EP_ADDRESS_SHORT)
        return rcx_fail(fault, UCS_ERR_INVALID_ADDR,
                        "the peer's endpoint address is malformed: it has fewer than %d bytes",
                        RCX_EP_ADDRESS_SHORT);
    memcpy(address, packed, rcx_min(length, sizeof(*address)));
    if ((address->flags & RCX_EP_HAS_FLUSH_KEY) && length < sizeof(*address))
        return rcx_fail(fault, UCS_ERR_INVALID_ADDR,
                        "the peer's endpoint address is malformed: its flush key is cut off");

    ep->conn.peer_qpn = rcx_get24(address->qpn);
    ep->conn.sender.peer.kind = kind_of(ep, address);
    ep->qps.peer_takes_packs =
        ep->conn.sender.peer.kind == RCX_PEER_RCX && (flags_of(ep, address) & RCX_EP_TAKES_PACKS);
    ep->conn.sender.peer.atomic_offset =
        address->flags & RCX_EP_ATOMICS_UNSHIFTED ? 0 : 8 * address->atomic_id;
    ep->conn.sender.peer.flush_key = address->flags & RCX_EP_HAS_FLUSH_KEY
                                         ? rcx_flush_key(address->flush_key, address->atomic_id)
                                         : RCX_NO_KEY;
    return check_peer(ep, address, fault);
}

/* Both ends must agree on level 2. Unlike stock, rcx tells its level, and so can yield. */
static ucs_status_t agree_on_ordering(const rcx_rc_ep_t *ep, const rcx_ep_address_t *address,
                                      rcx_ordering_t *ordering, rcx_fault_t *fault)
{
    const rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    bool both_show_it = (flags_of(ep, address) & RCX_EP_PLACES_DIRECTLY) && !ep->qps.hides_level_2;

    if (ordering->level != RCX_UNORDERED_ALL || ep->conn.sender.peer.kind != RCX_PEER_RCX ||
        both_show_it)
        return UCS_OK;
    if (!iface->adapter.connects_by_devx)
        return rcx_fail(fault, UCS_ERR_UNREACHABLE,
                        "direct data placement is on here but not at the peer, and without DEVX a "
                        "QP cannot give it up; set UCX_RC_MLX5_DDP_ENABLE=n on both sides");
    *ordering = (rcx_ordering_t){RCX_UNORDERED_RDMA, iface->caps.can_force_ordering};
    return UCS_OK;
}

/* With tag offload the QPs cross: each side sends to the other's tag QP. */
static ucs_status_t connect_qps(rcx_rc_ep_t *ep, const rcx_ep_address_t *address,
                                rcx_fault_t *fault)
{
    rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    rcx_adapter_t *adapter = &iface->adapter;
    rcx_link_t link = {
        .path = rcx_path_to(&iface->port, &ep->conn.sender.peer.address, ep->qps.path_index),
        .peer_qpn = ep->conn.peer_qpn,
        .reliability = iface->plan.reliability};
    ucs_status_t status = agree_on_ordering(ep, address, &link.reliability.ordering, fault);

    /* From RTR on, a QP may take receive entries, so it can no longer be destroyed at once. */
    rcx_conn_apply(&ep->conn, RCX_EP_CONNECT);
    if (status == UCS_OK && ep->qps.tag_qp != NULL) {
        status = adapter->driver->connect_qp(adapter, ep->qps.tag_qp, &link, fault);
        link.peer_qpn = rcx_get24(address->tag_qpn);
    }
    return status != UCS_OK ? status
                            : adapter->driver->connect_qp(adapter, &ep->qps.qp, &link, fault);
}

static ucs_status_t connect_ep(rcx_rc_ep_t *ep, const uct_device_addr_t *device_address,
                               const uct_ep_addr_t *ep_address, const rcx_connect_params_t *params,
                               rcx_fault_t *fault)
{
    size_t device_length =
        params->given & RCX_CONNECT_DEVICE_LENGTH ? params->device_length : RCX_LENGTH_UNKNOWN;
    size_t ep_length =
        params->given & RCX_CONNECT_EP_LENGTH ? params->ep_length : RCX_EP_ADDRESS_SHORT;
    rcx_ep_address_t address = {0};

    if (rcx_conn_state(&ep->conn) != RCX_EP_NEW)
        return rcx_fail(fault, UCS_ERR_ALREADY_EXISTS, "it has been connected before, to %s",
                        rcx_address_text(&ep->conn.sender.peer.address).text);

    ucs_status_t status = rcx_monitor_check(&rcx_rc_ep_iface(ep)->monitor, fault);
    if (status == UCS_OK)
        status = rcx_read_device_address(rcx_rc_ep_iface(ep), device_address, device_length,
                                         &ep->conn.sender.peer.address, fault);
    if (status == UCS_OK)
        status = read_ep_address(ep, ep_address, ep_length, &address, fault);
    if (status != UCS_OK)
        return status;

    status = connect_qps(ep, &address, fault);
    if (status != UCS_OK)
        rcx_append(fault->text, sizeof(fault->text), " (local %s, GID index %u; peer %s, QP 0x%x)",
                   rcx_address_text(&rcx_rc_ep_iface(ep)->port.address).text,
                   rcx_rc_ep_iface(ep)->port.gid_index,
                   rcx_address_text(&ep->conn.sender.peer.address).text, ep->conn.peer_qpn);
    if (rcx_conn_apply(&ep->conn, status == UCS_OK ? RCX_EP_CONNECT_DONE : RCX_EP_CONNECT_FAILED))
        rcx_sender_open(&ep->conn.sender, status);
    return status;
}

ucs_status_t rcx_rc_ep_connect(uct_ep_h tl_ep, const uct_device_addr_t *device_address,
                               const uct_ep_addr_t *ep_address, const rcx_connect_params_t *params)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_of(tl_ep);
    rcx_fault_t fault;
    ucs_status_t status = connect_ep(ep, device_address, ep_address, params, &fault);

    if (status != UCS_OK)
        ucs_error("rcx: %s: cannot connect QP 0x%x: %s", rcx_rc_ep_iface(ep)->port.name,
                  ep->qps.qp.handle.number, fault.text);
    return status;
}

int rcx_rc_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params)
{
    const rcx_rc_ep_t *ep = rcx_rc_ep_of(tl_ep);
    rcx_address_t peer;

    if (rcx_conn_state(&ep->conn) == RCX_EP_NEW || !(params->given & RCX_CONNECTED_DEVICE) ||
        rcx_address_unpack((const uint8_t *)params->device, RCX_LENGTH_UNKNOWN, &peer) != NULL)
        return false;

    rcx_path_t path =
        rcx_path_to(&rcx_rc_ep_iface(ep)->port, &ep->conn.sender.peer.address, ep->qps.path_index);
    /* Stock never knows its peer's address again under tag offload, and both must decide alike. */
    return rcx_route_matches(&path.route, &peer) &&
           (!(params->given & RCX_CONNECTED_EP) ||
            (ep->qps.tag_qp == NULL &&
             rcx_get24((const uint8_t *)params->ep) == ep->conn.peer_qpn));
}
