/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports: their addresses, and which packets they send and accept. */
#include "sim/fabric/port.h"

#include "sim/base/options.h"

#include <endian.h>
#include <string.h>

#define LINK_LOCAL_PREFIX 0xfe80000000000000
#define GUID_BASE         0x0200005100000000 /* locally administered */
#define FULL_MEMBER       0x8000

/* As the kernel fills the table: link-local v1 and v2, then IPv4 v1 and v2. */
#define ROCE_GIDS      4
#define FIRST_IPV4_GID 2

static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

struct port_names port_names_on(unsigned host, struct port port)
{
    unsigned number_in_host = port.device * MAX_PORTS + port.number;

    return (struct port_names){
        .guid = GUID_BASE | host << 16 | port.device << 8 | port.number,
        /* The ports claim the loopback interface, so they take their addresses from its net. */
        .ipv4 = {127, 1, host, number_in_host},
        .lid = host * MAX_DEVICES * MAX_PORTS + number_in_host,
    };
}

uint64_t device_guid(unsigned device)
{
    return port_names_on(sim_options.host, (struct port){device, 0}).guid;
}

bool port_exists(unsigned device, uint64_t number)
{
    return device < sim_options.devices && number >= 1 && number <= sim_options.ports;
}

bool port_is_roce(struct port port)
{
    return sim_options.roce_devices >> port.device & 1;
}

bool port_is_bonded(struct port port)
{
    return device_is_bonded(&sim_options, port.device);
}

bool port_link_is_up(struct port port, unsigned link)
{
    return !(sim_options.ports_down & port_bit(port.device, link)) &&
           !device_is_broken(&sim_options, port.device);
}

unsigned port_links_up(struct port port)
{
    return port_link_is_up(port, port.number) +
           (port_is_bonded(port) && port_link_is_up(port, BOND_LINKS));
}

bool port_is_up(struct port port)
{
    return port_links_up(port) != 0;
}

unsigned port_link_gbps(void)
{
    return 100U << sim_options.profile->speed;
}

uint16_t port_adaptive_sls(void)
{
    return sim_options.adaptive_sls == UNLIMITED ? sim_options.profile->adaptive_sls
                                                 : sim_options.adaptive_sls;
}

uint16_t port_lid(struct port port)
{
    return port_is_roce(port) ? 0 : port_names_on(sim_options.host, port).lid;
}

unsigned port_pkey_count(struct port port)
{
    return port_is_roce(port) ? 1 : MAX_PKEYS;
}

uint16_t port_pkey(struct port port, unsigned index)
{
    return port_is_roce(port) ? 0xffff : sim_options.pkeys[index];
}

bool port_gid(struct port port, unsigned index, struct gid *gid)
{
    const struct port_names names = port_names_on(sim_options.host, port);
    bool roce = port_is_roce(port);

    *gid = (struct gid){0};
    if (index >= (roce ? ROCE_GIDS : 1))
        return false;

    if (index >= FIRST_IPV4_GID) {
        memcpy(gid->bytes, ipv4_prefix, sizeof(ipv4_prefix));
        memcpy(gid->bytes + sizeof(ipv4_prefix), names.ipv4, sizeof(names.ipv4));
    } else {
        const __be64 halves[] = {htobe64(roce ? LINK_LOCAL_PREFIX : sim_options.subnet_prefix),
                                 htobe64(names.guid)};

        memcpy(gid->bytes, halves, sizeof(halves));
    }
    return true;
}

enum network port_gid_network(struct port port, unsigned index)
{
    if (!port_is_roce(port))
        return NETWORK_IB_GLOBAL;
    return index % 2 ? NETWORK_ROCE_V2 : NETWORK_ROCE_V1;
}

bool gid_is_ipv4(const struct gid *gid)
{
    return memcmp(gid->bytes, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
}

bool paths_are_equal(const struct path *a, const struct path *b)
{
    return a->dlid == b->dlid && a->sl == b->sl && a->is_global == b->is_global &&
           (!a->is_global ||
            (memcmp(&a->dgid, &b->dgid, sizeof(a->dgid)) == 0 && a->sgid_index == b->sgid_index &&
             a->flow_label == b->flow_label && a->traffic_class == b->traffic_class &&
             a->hop_limit == b->hop_limit));
}

bool port_path_is_valid(struct port port, const struct path *path)
{
    struct gid source;

    return path->is_global ? port_gid(port, path->sgid_index, &source) : !port_is_roce(port);
}

bool port_route(struct port port, unsigned pkey_index, const struct path *path, struct route *route)
{
    *route = (struct route){
        .slid = port_lid(port),
        .dlid = path->dlid,
        .pkey = port_pkey(port, pkey_index),
        .sl = path->sl,
        .network = NETWORK_IB_LOCAL,
    };
    if (!port_is_up(port))
        return false;
    if (!path->is_global)
        return !port_is_roce(port);

    route->network = port_gid_network(port, path->sgid_index);
    route->dgid = path->dgid;
    route->flow_label = path->flow_label;
    route->traffic_class = path->traffic_class;
    route->hop_limit = path->hop_limit;
    return port_gid(port, path->sgid_index, &route->sgid) &&
           !(sim_options.unroutable_gids >> path->sgid_index & 1) &&
           (route->network != NETWORK_ROCE_V2 ||
            gid_is_ipv4(&route->sgid) == gid_is_ipv4(&route->dgid));
}

static bool pkeys_match(uint16_t a, uint16_t b)
{
    return (a & ~FULL_MEMBER) && !((a ^ b) & ~FULL_MEMBER) && ((a | b) & FULL_MEMBER);
}

bool port_accepts(struct port port, unsigned pkey_index, const struct route *route)
{
    struct gid own;

    if (!port_is_up(port) || !pkeys_match(route->pkey, port_pkey(port, pkey_index)))
        return false;
    if (!port_is_roce(port) && route->dlid != port_lid(port))
        return false;
    if (route->network == NETWORK_IB_LOCAL)
        return !port_is_roce(port);

    for (unsigned index = 0; port_gid(port, index, &own); index++)
        if (port_gid_network(port, index) == route->network &&
            memcmp(&own, &route->dgid, sizeof(own)) == 0)
            return true;
    return false;
}
