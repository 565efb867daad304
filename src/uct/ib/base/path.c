/* SPDX-License-Identifier: BSD-3-Clause */
/* Reachability, and the address vector of a connection. */
#include "uct/ib/base/path.h"

#include "uct/ib/base/ip.h"
#include "uct/ib/base/routes.h"

#include <string.h>

enum {
    FIRST_ROCE_UDP_PORT = 0xc000,
    FLOW_LABEL_MASK = 0xfffff
};

static bool routes_by_floating_lid(const rcx_port_t *port, const rcx_address_t *peer)
{
    return port->flid_route && rcx_floating_lid(&port->address.gid) != 0 &&
           rcx_floating_lid(&peer->gid) != 0;
}

static const char *infiniband_obstacle(const rcx_port_t *port, const rcx_address_t *peer)
{
    const rcx_address_t *own = &port->address;

    if ((own->pkey ^ peer->pkey) & ~RCX_PKEY_FULL_MEMBER)
        return "the pkeys name different partitions; check PKEY on both sides";
    if (!((own->pkey | peer->pkey) & RCX_PKEY_FULL_MEMBER))
        return "both are limited members of their partition; check the subnet manager's pkeys";
    if (own->gid.global.subnet_prefix != peer->gid.global.subnet_prefix &&
        !routes_by_floating_lid(port, peer))
        return "they are on different subnets, with no floating LID on both sides";
    return NULL;
}

static const char *roce_obstacle(const rcx_port_t *port, const rcx_address_t *peer)
{
    const rcx_address_t *own = &port->address;

    if (peer->roce_version == RCX_ROCE_ANY || port->reach_mode == RCX_REACH_ALL)
        return NULL;
    if (own->roce_version != peer->roce_version)
        return "the RoCE versions differ; check UCX_IB_GID_INDEX on both sides";
    if (own->roce_version == RCX_ROCE_V2 && own->ipv6 != peer->ipv6)
        return "one uses IPv4 and the other IPv6; check UCX_IB_GID_INDEX on both sides";
    return NULL;
}

/* The kernel sends from the GID's network device, whatever routes the others have. */
static const char *route_obstacle(const rcx_port_t *port, const rcx_address_t *peer)
{
    rcx_routes_to_t routes;

    if (!rcx_find_routes(&peer->gid, port->network_device, &routes) || routes.through_loopback ||
        routes.is_local)
        return NULL;
    if (routes.through_device < 0)
        return "the GID's network device has no route to the peer; check UCX_IB_GID_INDEX and "
               "ROCE_REACHABILITY_MODE";
    if (port->needs_best_route && routes.through_device < routes.through_any)
        return "another network device has a better route to the peer; check UCX_NET_DEVICES and "
               "ROCE_REACHABILITY_MODE";
    return NULL;
}

static const char *subnet_obstacle(const rcx_port_t *port, const rcx_address_t *peer)
{
    if (port->address.roce_version != RCX_ROCE_V2 || peer->roce_version == RCX_ROCE_ANY)
        return NULL;
    if (port->reach_mode == RCX_REACH_BY_ROUTE)
        return route_obstacle(port, peer);
    if (port->reach_mode == RCX_REACH_BY_SUBNET &&
        !rcx_gid_same_subnet(&port->address.gid, &peer->gid, port->prefix_length))
        return "they are on different IP subnets; check ROCE_REACHABILITY_MODE and "
               "ROCE_SUBNET_PREFIX_LEN";
    return NULL;
}

static ucs_status_t judge(const rcx_port_t *port, const rcx_address_t *peer, const char *obstacle,
                          rcx_fault_t *fault)
{
    if (obstacle == NULL)
        return UCS_OK;
    return rcx_fail(fault, UCS_ERR_UNREACHABLE, "local %s cannot reach peer %s: %s",
                    rcx_address_text(&port->address).text, rcx_address_text(peer).text, obstacle);
}

ucs_status_t rcx_path_check(const rcx_port_t *port, const rcx_address_t *peer, rcx_fault_t *fault)
{
    const char *obstacle = port->address.ethernet != peer->ethernet
                               ? "one is on InfiniBand and the other on Ethernet"
                           : peer->ethernet ? roce_obstacle(port, peer)
                                            : infiniband_obstacle(port, peer);

    return judge(port, peer, obstacle, fault);
}

ucs_status_t rcx_path_check_subnets(const rcx_port_t *port, const rcx_address_t *peer,
                                    rcx_fault_t *fault)
{
    return judge(port, peer, subnet_obstacle(port, peer), fault);
}

enum ibv_mtu rcx_path_mtu(const rcx_port_t *port, const rcx_address_t *peer)
{
    return rcx_address_is_from_rdmacm(peer) ? peer->mtu : rcx_min(port->address.mtu, peer->mtu);
}

rcx_path_t rcx_path_to(const rcx_port_t *port, const rcx_address_t *peer, unsigned index)
{
    const union ibv_gid *own_gid = &port->address.gid;
    rcx_path_t path = {
        .route = {.sl = port->service_level, .port_num = port->number},
        .mtu = rcx_path_mtu(port, peer),
        .index = index,
    };

    if (peer->has_guid && (port->address.has_guid ||
                           own_gid->global.subnet_prefix != peer->gid.global.subnet_prefix)) {
        path.route.is_global = 1;
        path.route.grh = (struct ibv_global_route){
            .dgid = peer->gid,
            .sgid_index = peer->source_gid_index < 0 ? port->gid_index : peer->source_gid_index,
            .hop_limit = port->hop_limit,
            .traffic_class = port->traffic_class,
        };
    }

    if (peer->ethernet) {
        /* Switches spread paths by the UDP port, which verbs derive from the flow label. */
        unsigned entropy = port->path_factor * index;

        path.route.dlid = FIRST_ROCE_UDP_PORT | entropy;
        path.route.grh.flow_label = ~entropy & FLOW_LABEL_MASK;
    } else {
        bool other_subnet = memcmp(&own_gid->raw[6], &peer->gid.raw[6], 2) != 0;
        bool floating = other_subnet && routes_by_floating_lid(port, peer);

        path.route.src_path_bits = port->path_bits[index % port->path_bits_count];
        path.route.dlid =
            (floating ? rcx_floating_lid(&peer->gid) : peer->lid) | path.route.src_path_bits;
    }
    return path;
}

bool rcx_route_matches(const struct ibv_ah_attr *route, const rcx_address_t *address)
{
    const union ibv_gid *gid = &route->grh.dgid;

    if (address->ethernet)
        return route->is_global && memcmp(gid, &address->gid, sizeof(*gid)) == 0;
    if (address->has_guid &&
        (!route->is_global || gid->global.interface_id != address->gid.global.interface_id))
        return false;
    return route->dlid == address->lid;
}
