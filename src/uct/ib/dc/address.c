/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes our address, and turns a peer's into an endpoint. Nothing is sent for that. */
#include "uct/ib/dc/address.h"

#include "uct/abi/keys.h"
#include "uct/ib/conn/reach.h"
#include "uct/ib/dc/conn.h"
#include "uct/ib/dc/credits.h"
#include "uct/ib/iface/coalesce.h"

#include <stdlib.h>

typedef struct {
    uint8_t dct[3];
    uint8_t atomic_id;
    uint8_t flags;
    uint8_t flush_key[2]; /* its upper half, if the flags say so */
} address_t;

enum {
    MATCHES_TAGS = 0x01,
    VERSION_1 = 0x02,
    VERSION_2 = 0x04,
    HAS_FLUSH_KEY = 0x08,
    TAKES_FEWER_READS = 0x10,
    ATOMICS_UNSHIFTED = 0x20,
    TAKES_PACKS = 0x80 /* rcx's own */
};

static uint8_t own_flags(const rcx_iface_t *iface)
{
    const rcx_plan_t *plan = &iface->plan;
    bool fewer_reads =
        rcx_release.dc_address_tells_of_reads && plan->reliability.reads == RCX_DC_FEWER_READS;

    return (plan->tags != 0 ? MATCHES_TAGS : 0) | plan->dc.version * VERSION_1 |
           (iface->publishes_flush_key ? HAS_FLUSH_KEY : 0) |
           (fewer_reads ? TAKES_FEWER_READS : 0) |
           (iface->facts.atomics_unshifted ? ATOMICS_UNSHIFTED : 0) |
           (rcx_iface_takes_packs(iface) ? TAKES_PACKS : 0);
}

static size_t length_with(uint8_t flags)
{
    return flags & HAS_FLUSH_KEY ? sizeof(address_t) : offsetof(address_t, flush_key);
}

static ucs_status_t start_receiving(rcx_iface_t *iface, rcx_fault_t *fault)
{
    return rcx_rx_has_started(&iface->rx) ? UCS_OK : rcx_rx_start(&iface->rx, fault);
}

/* Whoever has the address may send, with no word beforehand. */
ucs_status_t rcx_dc_iface_address(uct_iface_h tl_iface, uct_iface_addr_t *address)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    const rcx_md_facts_t *facts = &iface->facts;
    address_t own = {.atomic_id = facts->atomic_id,
                     .flags = own_flags(iface),
                     .flush_key = {facts->flush_key_high & 0xff, facts->flush_key_high >> 8}};
    rcx_fault_t fault;
    ucs_status_t status = start_receiving(iface, &fault);

    if (status != UCS_OK)
        ucs_error("rcx: %s: cannot start to receive on DC: %s", iface->port.name, fault.text);
    rcx_put24(own.dct, rcx_dc_iface_of(iface)->dct.number);
    memcpy(address, &own, length_with(own.flags));
    return status;
}

void rcx_dc_describe(const rcx_iface_t *iface, uct_iface_attr_t *attr)
{
    attr->cap.flags |= UCT_IFACE_FLAG_CONNECT_TO_IFACE;
    attr->iface_addr_len = length_with(own_flags(iface));
    /* As stock does; UCP chooses its lanes and protocols by these. */
    if (!iface->wants_puts)
        attr->cap.flags &=
            ~(UCT_IFACE_FLAG_PUT_SHORT | UCT_IFACE_FLAG_PUT_BCOPY | UCT_IFACE_FLAG_PUT_ZCOPY);
}

static ucs_status_t check_address(const rcx_iface_t *iface, const uint8_t *address,
                                  rcx_fault_t *fault)
{
    uint8_t flags = address[offsetof(address_t, flags)];
    unsigned version = (flags & (VERSION_1 | VERSION_2)) / VERSION_1;

    if (version != iface->plan.dc.version)
        return rcx_fail(fault, UCS_ERR_UNREACHABLE,
                        "the adapter has version %u of DC, and the peer's has version %u",
                        iface->plan.dc.version, version);
    return rcx_check_tags_match(iface, flags & MATCHES_TAGS, fault);
}

int rcx_dc_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params)
{
    return rcx_is_reachable(rcx_iface_of(tl_iface), params, check_address);
}

static unsigned choose_pool(const rcx_dc_iface_t *dc, const address_t *address, rcx_av_local_t av,
                            unsigned path_index)
{
    bool fewer_reads = (address->flags & TAKES_FEWER_READS) &&
                       dc->common.plan.reliability.reads > RCX_DC_FEWER_READS;

    return path_index * RCX_POOL_PER_PORT % dc->pool_count +
           (fewer_reads ? RCX_POOL_HAS_FEWER_READS : 0) + rcx_dc_pool_for_format(dc, av);
}

static ucs_status_t find_route(rcx_dc_iface_t *dc, const uct_ep_params_t *params,
                               unsigned path_index, rcx_dc_route_t *route, rcx_fault_t *fault)
{
    rcx_iface_t *iface = &dc->common;
    const address_t *address = (const address_t *)params->iface_addr;
    rcx_address_t peer;
    ucs_status_t status = rcx_check_tags_match(iface, address->flags & MATCHES_TAGS, fault);

    if (status == UCS_OK)
        status = rcx_read_device_address(iface, params->dev_addr, RCX_LENGTH_UNKNOWN, &peer, fault);
    if (status != UCS_OK)
        return status;

    rcx_dc_target_t target = {&peer, rcx_get24(address->dct), path_index};
    pthread_mutex_lock(&dc->lock);
    status =
        rcx_dc_find_route(&iface->adapter, &iface->plan.dc, &dc->neighbours, target, route, fault);
    pthread_mutex_unlock(&dc->lock);
    if (status != UCS_OK)
        rcx_append(fault->text, sizeof(fault->text), " (local %s, GID index %u; peer %s)",
                   rcx_address_text(&iface->port.address).text, iface->port.gid_index,
                   rcx_address_text(&peer).text);
    return status;
}

static ucs_status_t create(rcx_dc_iface_t *dc, const uct_ep_params_t *params, uct_ep_h *created,
                           rcx_fault_t *fault)
{
    uint64_t addresses = UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
    unsigned path_index =
        params->field_mask & UCT_EP_PARAM_FIELD_PATH_INDEX ? params->path_index : 0;
    const address_t *address = (const address_t *)params->iface_addr;
    rcx_dc_route_t route;

    if ((params->field_mask & addresses) != addresses || address == NULL)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "on DC it needs the peer's device and interface addresses");

    ucs_status_t status = rcx_monitor_check(&dc->common.monitor, fault);
    if (status == UCS_OK)
        status = find_route(dc, params, path_index, &route, fault);
    if (status == UCS_OK)
        status = start_receiving(&dc->common, fault); /* for grants */
    if (status != UCS_OK)
        return status;

    size_t size = sizeof(rcx_dc_ep_t) + (route.is_global ? sizeof(route.global) : 0);
    rcx_dc_ep_t *ep = malloc(size);
    if (ep == NULL)
        return rcx_fail_allocation(fault, "an endpoint", size);
    *ep = (rcx_dc_ep_t){
        .public_part.iface = params->iface,
        .conn = &dc->nobody,
        .av = route.local,
        .flush_key = address->flags & HAS_FLUSH_KEY
                         ? rcx_flush_key(address->flush_key, address->atomic_id)
                         : RCX_NO_KEY,
        .atomic_offset = address->flags & ATOMICS_UNSHIFTED ? 0 : 8 * address->atomic_id,
        .fence_epoch = __atomic_load_n(&dc->common.proto.fence_epoch, __ATOMIC_RELAXED),
        .credits = rcx_dc_first_credits(dc),
        .is_global = route.is_global,
        .takes_packs = (address->flags & TAKES_PACKS) != 0,
        .pool = choose_pool(dc, address, route.local, path_index),
    };
    if (route.is_global)
        ep->global[0] = route.global;
    __atomic_fetch_add(&dc->endpoints, 1, __ATOMIC_RELAXED);
    *created = &ep->public_part;
    return UCS_OK;
}

ucs_status_t rcx_dc_ep_create(const uct_ep_params_t *params, uct_ep_h *created)
{
    rcx_iface_t *iface = rcx_iface_of(params->iface);
    rcx_fault_t fault;
    ucs_status_t status = create(rcx_dc_iface_of(iface), params, created, &fault);

    if (status != UCS_OK)
        ucs_error("rcx: %s: cannot create an endpoint: %s", iface->port.name, fault.text);
    return status;
}

int rcx_dc_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params)
{
    uint64_t addresses = RCX_CONNECTED_DEVICE | RCX_CONNECTED_IFACE;
    const rcx_dc_ep_t *ep = rcx_dc_ep_of(tl_ep);
    const rcx_iface_t *iface = rcx_iface_of(tl_ep->iface);
    rcx_address_t peer;
    rcx_fault_t fault;

    if ((params->given & addresses) != addresses ||
        check_address(iface, (const uint8_t *)params->iface, &fault) != UCS_OK ||
        rcx_get24((const uint8_t *)params->iface) != rcx_av_dct(ep->av) ||
        rcx_read_device_address(iface, params->device, RCX_LENGTH_UNKNOWN, &peer, &fault) != UCS_OK)
        return false;

    struct ibv_ah_attr route = {.dlid = be16toh(ep->av.lid), .is_global = ep->is_global};
    if (ep->is_global)
        memcpy(route.grh.dgid.raw, ep->global[0].gid, sizeof(route.grh.dgid));
    return rcx_route_matches(&route, &peer);
}

bool rcx_dc_peer_takes_packs(uct_ep_h ep)
{
    return rcx_dc_ep_of(ep)->takes_packs;
}
