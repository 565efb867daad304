/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a peer's addresses, and words why it cannot be reached. */
#include "uct/ib/conn/reach.h"

ucs_status_t rcx_device_address(uct_iface_h tl_iface, uct_device_addr_t *address)
{
    uint8_t packed[RCX_ADDRESS_MAX_LENGTH];

    rcx_notes_tell();
    memcpy(address, packed, rcx_address_pack(&rcx_iface_of(tl_iface)->port.address, packed));
    return UCS_OK;
}

ucs_status_t rcx_read_device_address(const rcx_iface_t *iface, const uct_device_addr_t *packed,
                                     size_t length, rcx_address_t *peer, rcx_fault_t *fault)
{
    /* UCP gives a length of 0 with the address that it has from a connection manager. */
    const char *flaw = rcx_address_unpack((const uint8_t *)packed,
                                          length == 0 ? RCX_LENGTH_UNKNOWN : length, peer);

    if (flaw != NULL)
        return rcx_fail(fault, UCS_ERR_INVALID_ADDR, "the peer's device address is malformed: %s",
                        flaw);
    /* UCP compares the pkeys later, when the two have exchanged their own addresses. */
    if (rcx_address_is_from_rdmacm(peer))
        peer->pkey = iface->port.address.pkey | RCX_PKEY_FULL_MEMBER;
    return rcx_path_check(&iface->port, peer, fault);
}

ucs_status_t rcx_check_tags_match(const rcx_iface_t *iface, unsigned peer_has_tags,
                                  rcx_fault_t *fault)
{
    if (peer_has_tags == (iface->plan.tags != 0))
        return UCS_OK;
    return rcx_fail(fault, UCS_ERR_UNREACHABLE,
                    "tag offload is %s here but not at the peer; check TM_ENABLE on both sides",
                    iface->plan.tags != 0 ? "on" : "off");
}

static ucs_status_t check_device(const rcx_iface_t *iface, const rcx_reach_params_t *params,
                                 rcx_fault_t *fault)
{
    uint64_t given = params->given;
    rcx_address_t peer;
    ucs_status_t status = rcx_read_device_address(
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

int rcx_is_reachable(const rcx_iface_t *iface, const rcx_reach_params_t *params,
                     rcx_check_iface_address_t *check_iface_address)
{
    uint64_t given = params->given;
    bool has_iface = (given & RCX_REACH_IFACE) && params->iface != NULL &&
                     (!(given & RCX_REACH_IFACE_LENGTH) || params->iface_length != 0);
    rcx_fault_t fault;
    bool reachable = (!has_iface || check_iface_address(iface, (const uint8_t *)params->iface,
                                                        &fault) == UCS_OK) &&
                     check_device(iface, params, &fault) == UCS_OK;

    /* UCP asks about every pair of ports, so a "no" is not an error. */
    if (!reachable)
        ucs_debug("rcx: %s: %s", iface->port.name, fault.text);
    if ((given & RCX_REACH_REASON) && (given & RCX_REACH_REASON_SIZE) && params->reason != NULL &&
        params->reason_size != 0) {
        params->reason[0] = '\0';
        rcx_append(params->reason, params->reason_size, "%s", reachable ? "" : fault.text);
    }
    return reachable;
}

ucs_status_t rcx_refuse_to_connect(uct_ep_h ep, const uct_device_addr_t *device,
                                   const uct_ep_addr_t *peer, const rcx_connect_params_t *params)
{
    (void)ep;
    (void)device;
    (void)peer;
    (void)params;
    return UCS_ERR_UNSUPPORTED;
}
