/* SPDX-License-Identifier: BSD-3-Clause */
/* Compares IP prefixes, and asks the kernel for those of its network devices. */
#include "uct/ib/base/ip.h"

#include "uct/ib/base/text.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

enum {
    IPV4_OFFSET = 12
};

static const uint8_t ipv4_mapping[IPV4_OFFSET] = {[10] = 0xff, [11] = 0xff};

bool rcx_gid_is_ipv4(const union ibv_gid *gid)
{
    return memcmp(gid->raw, ipv4_mapping, IPV4_OFFSET) == 0;
}

union ibv_gid rcx_gid_of_ip(bool ipv4, const void *address)
{
    union ibv_gid gid;
    size_t mapping = ipv4 ? IPV4_OFFSET : 0;

    memcpy(gid.raw, ipv4_mapping, mapping);
    memcpy(gid.raw + mapping, address, sizeof(gid) - mapping);
    return gid;
}

bool rcx_gid_same_subnet(const union ibv_gid *a, const union ibv_gid *b, unsigned prefix_length)
{
    unsigned bits = prefix_length + (rcx_gid_is_ipv4(a) ? 8 * IPV4_OFFSET : 0);

    if (bits >= 8 * sizeof(*a))
        return memcmp(a, b, sizeof(*a)) == 0;
    return memcmp(a, b, bits / 8) == 0 &&
           (a->raw[bits / 8] ^ b->raw[bits / 8]) >> (8 - bits % 8) == 0;
}

/* As for stock, a length beyond the address's means all of it. */
static bool parse_subnet(char *text, union ibv_gid *subnet, unsigned *prefix_length)
{
    uint8_t address[sizeof(*subnet)];
    char *slash = strchr(text, '/');
    char *end;

    if (slash == NULL)
        return false;
    *slash = '\0';
    *prefix_length = rcx_min(strtoul(slash + 1, &end, 10), 8 * sizeof(address));

    bool ipv4 = inet_pton(AF_INET, text, address) == 1;
    if (end == slash + 1 || (!ipv4 && inet_pton(AF_INET6, text, address) != 1))
        return false;
    *subnet = rcx_gid_of_ip(ipv4, address);
    return true;
}

int rcx_subnets_allow(const char *subnets, const union ibv_gid *gid)
{
    bool inverted = subnets[0] == '^';
    const char *rest = subnets + inverted;
    bool listed = false;

    for (rcx_item_t item; rcx_next_item(&rest, &item);) {
        union ibv_gid subnet;
        unsigned prefix_length;

        if (strcmp(item.text, "all") == 0)
            return 1;
        if (!parse_subnet(item.text, &subnet, &prefix_length))
            return -1;
        listed |= rcx_gid_is_ipv4(&subnet) == rcx_gid_is_ipv4(gid) &&
                  rcx_gid_same_subnet(&subnet, gid, prefix_length);
    }
    return listed != inverted;
}

static union ibv_gid gid_of_socket_address(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return rcx_gid_of_ip(true, &((const struct sockaddr_in *)address)->sin_addr);
    return rcx_gid_of_ip(false, &((const struct sockaddr_in6 *)address)->sin6_addr);
}

unsigned rcx_gid_local_prefix_length(const union ibv_gid *gid, unsigned device)
{
    bool ipv4 = rcx_gid_is_ipv4(gid);
    const struct ifaddrs *best = NULL;
    struct ifaddrs *interfaces;
    char name[IF_NAMESIZE] = "";
    unsigned length = 0;

    if (getifaddrs(&interfaces) != 0)
        return 0;
    if_indextoname(device, name);
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        if (each->ifa_addr == NULL || each->ifa_netmask == NULL ||
            each->ifa_addr->sa_family != (ipv4 ? AF_INET : AF_INET6))
            continue;

        union ibv_gid address = gid_of_socket_address(each->ifa_addr);
        if (memcmp(&address, gid, sizeof(address)) == 0 ||
            (best == NULL && strcmp(each->ifa_name, name) == 0))
            best = each;
    }
    if (best != NULL) {
        union ibv_gid mask = gid_of_socket_address(best->ifa_netmask);

        for (size_t i = ipv4 ? IPV4_OFFSET : 0; i < sizeof(mask); i++)
            length += __builtin_popcount(mask.raw[i]);
    }
    freeifaddrs(interfaces);
    return length;
}
