/* SPDX-License-Identifier: BSD-3-Clause */
/* Socket addresses, and the ports of the fabric that they stand for. */
#include "sim/cm/address.h"

#include "sim/base/options.h"

#include <ifaddrs.h>
#include <string.h>

#define MAX_HOSTS 256

size_t address_size(const union cm_address *address)
{
    switch (address->any.sa_family) {
    case AF_INET:
        return sizeof(address->v4);
    case AF_INET6:
        return sizeof(address->v6);
    case AF_IB:
        return sizeof(address->native);
    default:
        return 0;
    }
}

/* Both versions of IP keep the port in the same place. */
uint16_t address_port(const union cm_address *address)
{
    return address->any.sa_family == AF_IB ? (uint16_t)be64toh(address->native.service)
                                           : ntohs(address->v4.sin_port);
}

void address_set_port(union cm_address *address, uint16_t port)
{
    address->v4.sin_port = htons(port);
}

union cm_address address_of_port(sa_family_t family, unsigned host, struct port port)
{
    const struct port_names names = port_names_on(host, port);
    const __be64 guid = htobe64(names.guid);
    union cm_address address = {.native.family = family};

    if (family == AF_INET) {
        memcpy(&address.v4.sin_addr, names.ipv4, sizeof(names.ipv4));
    } else {
        address.v6.sin6_addr.s6_addr16[0] = htons(0xfe80);
        memcpy(&address.v6.sin6_addr.s6_addr[8], &guid, sizeof(guid));
    }
    return address;
}

union cm_address address_of_loopback(sa_family_t family)
{
    union cm_address address = {.native.family = family};

    if (family == AF_INET)
        address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else
        address.v6.sin6_addr = in6addr_loopback;
    return address;
}

static bool is_same_ip(const union cm_address *a, const struct sockaddr *b)
{
    if (a->any.sa_family != b->sa_family)
        return false;
    if (b->sa_family == AF_INET)
        return a->v4.sin_addr.s_addr == ((const struct sockaddr_in *)b)->sin_addr.s_addr;
    return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &((const struct sockaddr_in6 *)b)->sin6_addr);
}

static bool is_any(const union cm_address *address)
{
    if (address->any.sa_family == AF_INET)
        return address->v4.sin_addr.s_addr == INADDR_ANY ||
               ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr) ||
           IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

struct place address_place(const union cm_address *address)
{
    /* The ports' own addresses come first, since they lie in the loopback net. */
    for (unsigned host = 0; host < MAX_HOSTS; host++) {
        for (unsigned i = 0; i < MAX_DEVICES * MAX_PORTS; i++) {
            const struct port port = {i / MAX_PORTS, i % MAX_PORTS + 1};
            const union cm_address own = address_of_port(address->any.sa_family, host, port);

            if (is_same_ip(address, &own.any))
                return (struct place){PLACE_PORT, host, port};
        }
    }
    return (struct place){.kind = is_any(address) ? PLACE_ANY : PLACE_ELSEWHERE,
                          .host = sim_options.host};
}

bool address_is_of_machine(const union cm_address *address)
{
    struct ifaddrs *all;
    bool found = false;

    if (getifaddrs(&all) != 0)
        return false;
    for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next)
        found = one->ifa_addr && is_same_ip(address, one->ifa_addr);
    freeifaddrs(all);
    return found;
}

struct gid address_gid(const union cm_address *address)
{
    struct gid gid = {{[10] = 0xff, [11] = 0xff}};

    if (address->any.sa_family == AF_INET)
        memcpy(&gid.bytes[12], &address->v4.sin_addr, sizeof(address->v4.sin_addr));
    else
        memcpy(gid.bytes, &address->v6.sin6_addr, sizeof(gid.bytes));
    return gid;
}
