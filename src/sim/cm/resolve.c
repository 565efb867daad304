/* SPDX-License-Identifier: BSD-3-Clause */
/* From IP addresses to a port and a path: the work of IP routing, ARP and the subnet manager. */
#include "sim/cm/resolve.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/cm/file.h"
#include "sim/cm/port_space.h"

#include <errno.h>
#include <string.h>

#define PACKET_LIFE     18 /* Linux 6.1's for RoCE, and OpenSM's default */
#define HOP_LIMIT       64
#define FLOW_LABEL_MASK 0xfffff
#define PREFIX_SIZE     8

static bool is_ip(const union cm_address *address)
{
    return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

static bool lacks_scope(const union cm_address *address)
{
    return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr) &&
           !address->v6.sin6_scope_id;
}

/* The GID of the newest RoCE version that has this value, or the one of an InfiniBand port. */
static uint8_t find_gid(struct port port, const struct gid *wanted)
{
    uint8_t found = 0;
    struct gid gid;

    for (unsigned index = 0; port_is_roce(port) && port_gid(port, index, &gid); index++)
        if (memcmp(&gid, wanted, sizeof(gid)) == 0)
            found = index;
    return found;
}

static void attach(struct cm_id *id, struct port port)
{
    const union cm_address own = address_of_port(id->source.any.sa_family, sim_options.host, port);
    const struct gid gid = address_gid(&own);

    id->route.port = port;
    id->route.path.sgid_index = find_gid(port, &gid);
}

/* librdmacm binds to this as it starts, and uses the commands of old kernels if that fails. */
static bool is_native_wildcard(const union cm_address *address)
{
    return address->any.sa_family == AF_IB && !address_port(address) &&
           memcmp(&address->native.gid, &(struct gid){0}, sizeof(struct gid)) == 0;
}

static int bind_ip(struct cm_id *id, const union cm_address *address)
{
    const struct place place = address_place(address);
    int error;

    if (lacks_scope(address))
        return EINVAL;
    if (place.kind == PLACE_ELSEWHERE)
        return address_is_of_machine(address) ? ENODEV : EADDRNOTAVAIL;
    if (place.kind == PLACE_PORT &&
        (place.host != sim_options.host || !port_exists(place.port.device, place.port.number)))
        return EADDRNOTAVAIL;

    id->source = *address;
    error = port_space_claim(id);
    if (error)
        id->source = (union cm_address){.native = {0}};
    else if (place.kind == PLACE_PORT)
        attach(id, place.port);
    return error;
}

int resolve_bind(struct cm_id *id, const union cm_address *address)
{
    int error = 0;

    if (id->state != CM_IDLE)
        return EINVAL;
    if (is_native_wildcard(address))
        id->source = *address;
    else
        error = is_ip(address) ? bind_ip(id, address) : EAFNOSUPPORT;
    if (!error)
        id->state = CM_BOUND;
    return error;
}

static bool is_usable(struct port port)
{
    return port_exists(port.device, port.number) && port_is_up(port);
}

/* Like ports of all hosts are taken to share an IP subnet. False if no port will do. */
static bool choose_port(struct place peer, struct port *port)
{
    if (peer.kind == PLACE_PORT) {
        *port = peer.port;
        if (is_usable(*port) || peer.host == sim_options.host)
            return is_usable(*port);
    }
    for (port->device = 0; port->device < sim_options.devices; port->device++)
        for (port->number = 1; port->number <= sim_options.ports; port->number++)
            if (port_is_up(*port))
                return true;
    return false;
}

static void fill_in_source(struct cm_id *id, struct place peer)
{
    const sa_family_t family = id->source.any.sa_family;
    const uint16_t number = address_port(&id->source);

    id->source = peer.kind == PLACE_ANY ? address_of_loopback(family)
                                        : address_of_port(family, sim_options.host, id->route.port);
    address_set_port(&id->source, number);
    if (family == AF_INET6)
        id->source.v6.sin6_scope_id = id->destination.v6.sin6_scope_id;
}

static void aim(struct cm_id *id, struct place peer)
{
    struct cm_route *route = &id->route;
    const struct port port = peer.kind == PLACE_ANY ? route->port : peer.port;

    if (port_is_roce(route->port)) {
        const union cm_address address = address_of_port(id->source.any.sa_family, peer.host, port);

        route->path.dgid = address_gid(&address);
    } else {
        const struct port_names names = port_names_on(peer.host, port);
        const __be64 halves[] = {htobe64(sim_options.subnet_prefix), htobe64(names.guid)};

        memcpy(route->path.dgid.bytes, halves, sizeof(halves));
        route->path.dlid = names.lid;
    }
}

/* Returns 0 or the errno of an event. */
static int find_peer(struct cm_id *id)
{
    const struct place peer = address_place(&id->destination);
    struct port port = id->route.port;

    if (peer.kind == PLACE_ELSEWHERE)
        return ENODEV;
    if (id_has_device(id) ? !port_is_up(port) : !choose_port(peer, &port))
        return ENETUNREACH;
    if (!id_has_device(id)) {
        attach(id, port);
        fill_in_source(id, peer);
    }
    aim(id, peer);
    return 0;
}

int resolve_address(struct cm_id *id, const union cm_address *source,
                    const union cm_address *destination)
{
    const union cm_address wildcard = {.native.family = destination->any.sa_family};
    int error = 0;

    if (!is_ip(destination))
        return EAFNOSUPPORT;
    if (id->state == CM_IDLE)
        error = resolve_bind(id, source->any.sa_family ? source : &wildcard);
    if (error)
        return error;
    if (id->state != CM_BOUND || id->source.any.sa_family != destination->any.sa_family)
        return EINVAL;

    id->destination = *destination;
    error = find_peer(id);
    if (!error)
        id->state = CM_ADDRESS_RESOLVED;
    event_post(id, error ? CM_EVENT_ADDR_ERROR : CM_EVENT_ADDR_RESOLVED, -error);
    return 0;
}

int resolve_route(struct cm_id *id)
{
    struct cm_route *route = &id->route;

    if (id->state != CM_ADDRESS_RESOLVED)
        return EINVAL;
    if (!port_is_up(route->port)) {
        event_post(id, CM_EVENT_ROUTE_ERROR, -ETIMEDOUT);
        return 0;
    }
    route->mtu = sim_options.mtu;
    route->packet_life = PACKET_LIFE;
    if (port_is_roce(route->port)) {
        route->path.is_global = true;
        route->path.hop_limit = HOP_LIMIT;
        route->path.traffic_class = id->options.type_of_service;
        route->path.flow_label =
            (address_port(&id->source) * 31 + address_port(&id->destination)) & FLOW_LABEL_MASK;
        if (id->options.has_ack_timeout)
            route->packet_life = MAX(id->options.ack_timeout, 1) - 1;
    }
    id->state = CM_ROUTE_RESOLVED;
    event_post(id, CM_EVENT_ROUTE_RESOLVED, 0);
    return 0;
}

static bool find_partition(struct cm_route *route, const struct route *headers)
{
    for (route->pkey_index = 0; route->pkey_index < port_pkey_count(route->port);
         route->pkey_index++)
        if (port_accepts(route->port, route->pkey_index, headers))
            return true;
    return false;
}

bool resolve_reverse(struct cm_route *route, const struct route *headers)
{
    for (unsigned i = 0; i < sim_options.devices * sim_options.ports; i++) {
        route->port = (struct port){i / sim_options.ports, i % sim_options.ports + 1};
        if (!find_partition(route, headers))
            continue;
        route->path = (struct path){
            .dgid = headers->sgid,
            .flow_label = headers->flow_label,
            .dlid = headers->slid,
            .sgid_index = find_gid(route->port, &headers->dgid),
            .sl = headers->sl,
            .traffic_class = headers->traffic_class,
            .hop_limit = headers->hop_limit,
            .is_global = headers->network != NETWORK_IB_LOCAL,
        };
        return true;
    }
    return false;
}

/* On RoCE nobody knows the far end's MTU, and the active side's holds for both. */
void resolve_meet(struct cm_route *route, const struct gid *peer, uint16_t mtu)
{
    struct gid own;

    route->mtu = mtu;
    if (port_is_roce(route->port))
        return;
    port_gid(route->port, route->path.sgid_index, &own);
    route->mtu = MIN(mtu, sim_options.mtu);
    route->path.dgid = *peer;
    route->path.is_global = memcmp(&own, peer, PREFIX_SIZE) != 0;
    route->path.hop_limit = route->path.is_global ? HOP_LIMIT : 0;
}
