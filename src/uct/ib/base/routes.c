/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a copy of the kernel's routing tables, and searches it. */
#include "uct/ib/base/routes.h"

#include "uct/ib/base/ip.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LOOPBACK_DEVICE = 1, /* in every network namespace */
    LONGEST_DATAGRAM = 32768
};

typedef struct {
    union ibv_gid subnet;
    unsigned device;
    uint8_t prefix_length;
    bool ipv4, is_local;
} route_t;

static pthread_mutex_t tables_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    route_t *routes;
    size_t count, room;
    bool complete; /* and from then on constant */
} tables;

/* A route with several next hops names no device. Stock, whose UD wires UCP up, skips it too. */
static bool parse_route(const struct nlmsghdr *message, route_t *route)
{
    const struct rtmsg *header = NLMSG_DATA(message);
    uint8_t destination[sizeof(union ibv_gid)] = {0};
    int length = RTM_PAYLOAD(message);

    *route = (route_t){.prefix_length = header->rtm_dst_len,
                       .ipv4 = header->rtm_family == AF_INET,
                       .is_local = header->rtm_type == RTN_LOCAL};
    for (const struct rtattr *each = RTM_RTA(header); RTA_OK(each, length);
         each = RTA_NEXT(each, length)) {
        if (each->rta_type == RTA_OIF)
            memcpy(&route->device, RTA_DATA(each), sizeof(route->device));
        else if (each->rta_type == RTA_DST && RTA_PAYLOAD(each) <= sizeof(destination))
            memcpy(destination, RTA_DATA(each), RTA_PAYLOAD(each));
    }
    route->subnet = rcx_gid_of_ip(route->ipv4, destination);
    return route->device != 0 && (route->ipv4 || header->rtm_family == AF_INET6);
}

static bool add_route(const route_t *route)
{
    if (tables.count == tables.room) {
        size_t room = 2 * tables.room + 64;
        route_t *routes = reallocarray(tables.routes, room, sizeof(*routes));

        if (routes == NULL)
            return false;
        tables.routes = routes;
        tables.room = room;
    }
    tables.routes[tables.count++] = *route;
    return true;
}

static bool receive_routes(int kernel, struct nlmsghdr *datagram)
{
    for (;;) {
        ssize_t length = TEMP_FAILURE_RETRY(recv(kernel, datagram, LONGEST_DATAGRAM, 0));
        route_t route;

        if (length <= 0)
            return false;
        for (const struct nlmsghdr *message = datagram; NLMSG_OK(message, length);
             message = NLMSG_NEXT(message, length)) {
            if (message->nlmsg_type != RTM_NEWROUTE)
                return message->nlmsg_type == NLMSG_DONE;
            if (parse_route(message, &route) && !add_route(&route))
                return false;
        }
    }
}

static bool read_tables(void)
{
    const struct {
        struct nlmsghdr header;
        struct rtmsg every_family_and_table;
    } request = {.header = {sizeof(request), RTM_GETROUTE, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (kernel < 0)
        return false;

    struct nlmsghdr *datagram = malloc(LONGEST_DATAGRAM);
    tables.count = 0;
    bool complete = datagram != NULL && send(kernel, &request, sizeof(request), 0) > 0 &&
                    receive_routes(kernel, datagram);
    free(datagram);
    close(kernel);
    return complete;
}

bool rcx_find_routes(const union ibv_gid *peer, unsigned device, rcx_routes_to_t *found)
{
    pthread_mutex_lock(&tables_lock);
    if (!tables.complete)
        tables.complete = read_tables();
    bool known = tables.complete;
    pthread_mutex_unlock(&tables_lock);

    bool ipv4 = rcx_gid_is_ipv4(peer);
    *found = (rcx_routes_to_t){.through_device = -1, .through_any = -1};
    for (size_t i = 0; known && i < tables.count; i++) {
        const route_t *route = &tables.routes[i];

        if (route->ipv4 != ipv4 || !rcx_gid_same_subnet(peer, &route->subnet, route->prefix_length))
            continue;
        if (route->prefix_length > found->through_any)
            found->through_any = route->prefix_length;
        if (route->device == device && route->prefix_length > found->through_device)
            found->through_device = route->prefix_length;
        found->through_loopback |= route->device == LOOPBACK_DEVICE;
        found->is_local |= route->is_local;
    }
    return known;
}
