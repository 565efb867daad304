/* SPDX-License-Identifier: BSD-3-Clause */
/* Compares IP prefixes, and asks the kernel for addresses and routes. */
#include "uct/ib/base/ip.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    IPV4_OFFSET = 12,
    IPV4_BYTES = 4
};

static const uint8_t ipv4_mapping[IPV4_OFFSET] = {[10] = 0xff, [11] = 0xff};

bool rcx_gid_is_ipv4(const union ibv_gid *gid)
{
    return memcmp(gid->raw, ipv4_mapping, IPV4_OFFSET) == 0;
}

static union ibv_gid gid_of_ipv4(const struct in_addr *address)
{
    union ibv_gid gid;

    memcpy(gid.raw, ipv4_mapping, IPV4_OFFSET);
    memcpy(gid.raw + IPV4_OFFSET, address, IPV4_BYTES);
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

static bool parse_subnet(const char *item, union ibv_gid *subnet, unsigned *prefix_length)
{
    char address[INET6_ADDRSTRLEN];
    char digits[4];
    char next = ',';
    struct in_addr ipv4;

    if (sscanf(item, " %45[^/, ] / %3[0-9] %c", address, digits, &next) < 2 || next != ',')
        return false;
    *prefix_length = strtoul(digits, NULL, 10);
    if (inet_pton(AF_INET, address, &ipv4) == 1) {
        *subnet = gid_of_ipv4(&ipv4);
        return *prefix_length <= 32;
    }
    return inet_pton(AF_INET6, address, subnet->raw) == 1 && *prefix_length <= 128;
}

int rcx_subnets_allow(const char *subnets, const union ibv_gid *gid)
{
    bool inverted = subnets[0] == '^';
    bool listed = false;

    if (strcasecmp(subnets, "all") == 0)
        return 1;

    for (const char *item = subnets + inverted;; item++) {
        union ibv_gid subnet;
        unsigned prefix_length;

        if (!parse_subnet(item, &subnet, &prefix_length))
            return -1;
        listed |= rcx_gid_same_subnet(&subnet, gid, prefix_length);
        item = strchr(item, ',');
        if (item == NULL)
            return listed != inverted;
    }
}

static union ibv_gid gid_of_socket_address(const struct sockaddr *address)
{
    union ibv_gid gid = {0};

    if (address->sa_family == AF_INET)
        return gid_of_ipv4(&((const struct sockaddr_in *)address)->sin_addr);
    if (address->sa_family == AF_INET6)
        memcpy(gid.raw, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof(gid));
    return gid;
}

unsigned rcx_gid_local_prefix_length(const union ibv_gid *gid)
{
    struct ifaddrs *interfaces;
    unsigned length = 0;

    if (getifaddrs(&interfaces) != 0)
        return 0;
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        if (each->ifa_addr == NULL || each->ifa_netmask == NULL)
            continue;

        union ibv_gid address = gid_of_socket_address(each->ifa_addr);
        union ibv_gid mask = gid_of_socket_address(each->ifa_netmask);
        if (memcmp(&address, gid, sizeof(address)) != 0)
            continue;
        for (size_t i = rcx_gid_is_ipv4(gid) ? IPV4_OFFSET : 0; i < sizeof(mask); i++)
            length += __builtin_popcount(mask.raw[i]);
        break;
    }
    freeifaddrs(interfaces);
    return length;
}

typedef struct {
    struct nlmsghdr header;
    struct rtmsg route;
    char attributes[2 * RTA_SPACE(sizeof(union ibv_gid))];
} route_query_t;

static void add_address(route_query_t *query, unsigned short type, const union ibv_gid *gid)
{
    size_t skipped = rcx_gid_is_ipv4(gid) ? IPV4_OFFSET : 0;
    struct rtattr attribute = {RTA_LENGTH(sizeof(*gid) - skipped), type};
    char *end = (char *)query + query->header.nlmsg_len;

    memcpy(end, &attribute, sizeof(attribute));
    memcpy(end + sizeof(attribute), gid->raw + skipped, sizeof(*gid) - skipped);
    query->header.nlmsg_len += attribute.rta_len;
}

bool rcx_gid_has_route(const union ibv_gid *from, const union ibv_gid *to)
{
    route_query_t query = {
        .header = {NLMSG_LENGTH(sizeof(struct rtmsg)), RTM_GETROUTE, NLM_F_REQUEST, 0, 0},
        .route.rtm_family = rcx_gid_is_ipv4(to) ? AF_INET : AF_INET6,
    };
    struct {
        struct nlmsghdr header;
        struct nlmsgerr failure;
    } answer = {0};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (kernel < 0)
        return true;
    add_address(&query, RTA_SRC, from);
    add_address(&query, RTA_DST, to);
    /* The kernel answers within the send; a route is longer than `answer`, and is cut short. */
    bool answered = send(kernel, &query, query.header.nlmsg_len, 0) > 0 &&
                    recv(kernel, &answer, sizeof(answer), MSG_DONTWAIT) > 0;
    close(kernel);
    return !answered || answer.header.nlmsg_type != NLMSG_ERROR ||
           (answer.failure.error != -ENETUNREACH && answer.failure.error != -EHOSTUNREACH);
}
