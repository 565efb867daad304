/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes our addresses, checks the peer's, and takes the QPs to it. */
#include "uct/ib/rc/connect.h"

#include "uct/abi/keys.h"
#include "uct/ib/rc/ep_address.h"

static void put24(uint8_t bytes[3], uint32_t value)
{
    for (int i = 0; i < 3; i++)
        bytes[i] = value >> 8 * i;
}

static uint32_t get24(const uint8_t bytes[3])
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

ucs_status_t rcx_rc_device_address(uct_iface_h tl_iface, uct_device_addr_t *address)
{
    uint8_t packed[RCX_ADDRESS_MAX_LENGTH];

    rcx_notes_tell();
    memcpy(address, packed, rcx_address_pack(&rcx_iface_of(tl_iface)->port.address, packed));
    return UCS_OK;
}

ucs_status_t rcx_rc_iface_address(uct_iface_h tl_iface, uct_iface_addr_t *address)
{
    *(uint8_t *)address = rcx_iface_of(tl_iface)->plan.tags != 0;
    return UCS_OK;
}

ucs_status_t rcx_rc_ep_address(uct_ep_h tl_ep, uct_ep_addr_t *address)
{
    const rcx_rc_ep_t *ep = rcx_rc_ep_of(tl_ep);
    const rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    const rcx_md_facts_t *facts = &iface->facts;
    rcx_ep_address_t own = {
        .atomic_id = facts->atomics_unshifted && !iface->publishes_flush_key ? 0 : facts->atomic_id,
        .flags = RCX_EP_HAS_FLUSH_KEY | RCX_EP_IS_RCX |
                 (facts->atomics_unshifted ? RCX_EP_ATOMICS_UNSHIFTED : 0),
        .flush_key = {facts->flush_key_high & 0xff, facts->flush_key_high >> 8},
    };

    put24(own.qpn, ep->connection.qp.handle.number);
    put24(own.tag_qpn,
          ep->connection.tag_qp != NULL ? ep->connection.tag_qp->handle.number : RCX_EP_SIGNATURE);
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

static ucs_status_t parse_reachable(const rcx_iface_t *iface, const uct_device_addr_t *packed,
                                    size_t length, rcx_address_t *peer, rcx_fault_t *fault)
{
    const char *flaw = rcx_address_unpack((const uint8_t *)packed, length, peer);

    if (flaw != NULL)
        return rcx_fail(fault, UCS_ERR_INVALID_ADDR, "the peer's device address is malformed: %s",
                        flaw);
    return rcx_path_check(&iface->port, peer, fault);
}

static ucs_status_t check_reach(const rcx_iface_t *iface, const rcx_reach_params_t *params,
                                rcx_fault_t *fault)
{
    uint64_t given = params->given;
    const uint8_t *tags = given & RCX_REACH_IFACE ? (const uint8_t *)params->iface : NULL;
    rcx_address_t peer;

    if (tags != NULL && (!(given & RCX_REACH_IFACE_LENGTH) || params->iface_length != 0) &&
        *tags != (iface->plan.tags != 0))
        return rcx_fail(fault, UCS_ERR_UNREACHABLE,
                        "tag offload is %s here but not at the peer; check TM_ENABLE on both sides",
                        iface->plan.tags != 0 ? "on" : "off");

    ucs_status_t status = parse_reachable(
        iface, given & RCX_REACH_DEVICE ? params->device : NULL,
        given & RCX_REACH_DEVICE_LENGTH ? params->device_length : RCX_LENGTH_UNKNOWN, &peer, fault);
    if (status == UCS_OK)
        status = rcx_path_check_subnets(&iface->port, &peer, fault);
    if (status == UCS_OK && (given & RCX_REACH_SCOPE) && params->scope == RCX_SCOPE_DEVICE &&
        !rcx_address_same_port(&iface->port.address, &peer))
        return rcx_fail(fault, UCS_ERR_UNREACHABLE, "%s is another port",
                        rcx_address_text(&peer).text);
    return status;
}

int rcx_rc_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    rcx_fault_t fault;
    bool reachable = check_reach(iface, params, &fault) == UCS_OK;

    /* UCP asks about every pair of ports, so a "no" is not an error. */
    if (!reachable)
        ucs_debug("rcx: %s: %s", iface->port.name, fault.text);
    if ((params->given & RCX_REACH_REASON) && (params->given & RCX_REACH_REASON_SIZE) &&
        params->reason != NULL && params->reason_size != 0) {
        params->reason[0] = '\0';
        rcx_append(params->reason, params->reason_size, "%s", reachable ? "" : fault.text);
    }
    return reachable;
}

static rcx_peer_kind_t kind_of(const rcx_rc_ep_t *ep, const rcx_ep_address_t *address)
{
    if (address->flags != 0)
        return address->flags & RCX_EP_IS_RCX ? RCX_PEER_RCX : RCX_PEER_STOCK;
    if (ep->connection.tag_qp != NULL)
        return RCX_PEER_UNKNOWN;
    return get24(address->tag_qpn) == RCX_EP_SIGNATURE ? RCX_PEER_RCX : RCX_PEER_STOCK;
}

/* Both ends must agree on it, and the address does not say whether the peer uses it. */
static void warn_of_direct_placement(const rcx_iface_t *iface)
{
    static bool warned;

    if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        ucs_warn("rcx: %s: a peer runs stock, which on this adapter may use direct data placement, "
                 "as rcx does not; set UCX_RC_MLX5_DDP_ENABLE=n in jobs that mix both",
                 iface->port.name);
}

/* What can be seen to be wrong now must not show up as a time-out later. */
static ucs_status_t check_peer(const rcx_rc_ep_t *ep, const rcx_ep_address_t *address,
                               rcx_fault_t *fault)
{
    enum ibv_mtu own_mtu = rcx_rc_ep_iface(ep)->port.address.mtu;

    if (ep->connection.tag_qp != NULL && get24(address->tag_qpn) == RCX_EP_SIGNATURE)
        return rcx_fail(
            fault, UCS_ERR_UNREACHABLE,
            "tag offload is on here but not at the peer; check TM_ENABLE on both sides");
    /* Stock takes the MTU that we publish, even where its own is smaller. */
    if (ep->sender.peer.kind == RCX_PEER_STOCK && own_mtu != IBV_MTU_4096 &&
        ep->sender.peer.address.mtu < own_mtu)
        return rcx_fail(fault, UCS_ERR_UNREACHABLE,
                        "the MTU is %u here and %u at the peer, which runs stock and would not "
                        "settle on the smaller; set UCX_IB_PATH_MTU=%u on both sides",
                        rcx_mtu_bytes(own_mtu), rcx_mtu_bytes(ep->sender.peer.address.mtu),
                        rcx_mtu_bytes(ep->sender.peer.address.mtu));
    if (ep->sender.peer.kind == RCX_PEER_STOCK && rcx_rc_ep_iface(ep)->caps.unordered_sends)
        warn_of_direct_placement(rcx_rc_ep_iface(ep));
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

    ep->connection.peer_qpn = get24(address->qpn);
    ep->sender.peer.kind = kind_of(ep, address);
    ep->sender.peer.atomic_offset =
        address->flags & RCX_EP_ATOMICS_UNSHIFTED ? 0 : 8 * address->atomic_id;
    ep->sender.peer.flush_key = address->flags & RCX_EP_HAS_FLUSH_KEY
                                    ? (uint32_t)address->flush_key[1] << 24 |
                                          address->flush_key[0] << 16 | address->atomic_id << 8
                                    : RCX_NO_KEY;
    return check_peer(ep, address, fault);
}

/* With tag offload the QPs cross: each side sends to the other's tag QP. */
static ucs_status_t connect_qps(rcx_rc_ep_t *ep, const rcx_ep_address_t *address,
                                rcx_fault_t *fault)
{
    rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    rcx_adapter_t *adapter = &iface->adapter;
    rcx_link_t link = {
        rcx_path_to(&iface->port, &ep->sender.peer.address, ep->connection.path_index),
        ep->connection.peer_qpn, iface->plan.reliability};

    /* From RTR on, a QP may take receive entries, so it can no longer be destroyed at once. */
    rcx_rc_ep_apply(ep, RCX_EP_CONNECT);
    if (ep->connection.tag_qp != NULL) {
        ucs_status_t status =
            adapter->driver->connect_qp(adapter, ep->connection.tag_qp, &link, fault);

        if (status != UCS_OK)
            return status;
        link.peer_qpn = get24(address->tag_qpn);
    }
    return adapter->driver->connect_qp(adapter, &ep->connection.qp, &link, fault);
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

    if (rcx_rc_ep_state(ep) != RCX_EP_NEW)
        return rcx_fail(fault, UCS_ERR_ALREADY_EXISTS, "it has been connected before, to %s",
                        rcx_address_text(&ep->sender.peer.address).text);

    ucs_status_t status = rcx_monitor_check(&rcx_rc_ep_iface(ep)->monitor, fault);
    if (status == UCS_OK)
        status = parse_reachable(rcx_rc_ep_iface(ep), device_address, device_length,
                                 &ep->sender.peer.address, fault);
    if (status == UCS_OK)
        status = read_ep_address(ep, ep_address, ep_length, &address, fault);
    if (status != UCS_OK)
        return status;

    status = connect_qps(ep, &address, fault);
    if (status != UCS_OK)
        rcx_append(fault->text, sizeof(fault->text), " (local %s, GID index %u; peer %s, QP 0x%x)",
                   rcx_address_text(&rcx_rc_ep_iface(ep)->port.address).text,
                   rcx_rc_ep_iface(ep)->port.gid_index,
                   rcx_address_text(&ep->sender.peer.address).text, ep->connection.peer_qpn);
    if (rcx_rc_ep_apply(ep, status == UCS_OK ? RCX_EP_CONNECT_DONE : RCX_EP_CONNECT_FAILED))
        rcx_sender_open(&ep->sender, status);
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
                  ep->connection.qp.handle.number, fault.text);
    return status;
}

int rcx_rc_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params)
{
    const rcx_rc_ep_t *ep = rcx_rc_ep_of(tl_ep);
    rcx_address_t peer;

    if (rcx_rc_ep_state(ep) == RCX_EP_NEW || !(params->given & RCX_CONNECTED_DEVICE) ||
        rcx_address_unpack((const uint8_t *)params->device, RCX_LENGTH_UNKNOWN, &peer) != NULL ||
        !rcx_address_same_port(&ep->sender.peer.address, &peer))
        return false;
    return !(params->given & RCX_CONNECTED_EP) ||
           get24((const uint8_t *)params->ep) == ep->connection.peer_qpn;
}
