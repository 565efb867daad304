/* SPDX-License-Identifier: BSD-3-Clause */
/* The port numbers of a host, which all its processes share. */
/*
 * To hold a port is to have an abstract Unix socket bound to its name, so no daemon keeps a table,
 * and a process that dies gives its ports back.
 */
#include "sim/cm/port_space.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/socket_name.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_EPHEMERAL 32768
#define NUM_EPHEMERAL   28232
#define TURN_NS         NS_PER_S /* whoever holds a turn for longer has been stopped */

enum families {
    FAMILY_V4 = 1,
    FAMILY_V6 = 2,
    FAMILY_BOTH = FAMILY_V4 | FAMILY_V6,
};

/* A port number on some of a host's addresses. */
struct claim {
    uint8_t host;
    uint16_t space;
    uint16_t number;
    uint8_t families;     /* with none, it is the turn to claim this number */
    uint8_t adapter_port; /* from 1; 0 stands for all */
};

static struct socket_name name_of(struct claim claim)
{
    char leaf[MAX_SOCKET_LEAF + 1];

    snprintf(leaf, sizeof(leaf), "cm%x.%x.%u.%x.%x", claim.host, claim.space, claim.number,
             claim.families, claim.adapter_port);
    return socket_name(options_fabric(), leaf);
}

static struct claim claim_of(const struct cm_id *id, const union cm_address *address)
{
    const struct place place = address_place(address);

    return (struct claim){
        .host = place.host,
        .space = id->space,
        .number = address_port(address),
        .families = address->any.sa_family == AF_INET ? FAMILY_V4 : FAMILY_V6,
        .adapter_port =
            place.kind == PLACE_PORT ? place.port.device * MAX_PORTS + place.port.number : 0,
    };
}

/* Returns the socket, or -1 with errno set. */
static int take(struct claim claim)
{
    const struct socket_name name = name_of(claim);
    int fd = socket_open();

    if (fd >= 0 && !socket_bind(fd, &name)) {
        int error = errno;

        close(fd);
        errno = error;
        return -1;
    }
    return fd;
}

/* Looking at a name takes it for a moment, so processes look in turn. */
static int take_turn(struct claim claim)
{
    const uint64_t deadline = clock_ns() + TURN_NS;
    int turn;

    claim.families = claim.adapter_port = 0;
    while ((turn = take(claim)) < 0 && errno == EADDRINUSE && clock_ns() < deadline)
        usleep(100);
    return turn;
}

static bool overlap(struct claim a, struct claim b)
{
    return (a.families & b.families) &&
           (!a.adapter_port || !b.adapter_port || a.adapter_port == b.adapter_port);
}

/* Linux says EADDRINUSE only where neither address is a wildcard. */
static int find_rival(struct claim wanted)
{
    struct claim rival = wanted;

    for (rival.families = FAMILY_V4; rival.families <= FAMILY_BOTH; rival.families++) {
        unsigned last = rival.families == FAMILY_BOTH ? 0 : MAX_DEVICES * MAX_PORTS;

        for (rival.adapter_port = 0; rival.adapter_port <= last; rival.adapter_port++) {
            int fd;

            if (!overlap(wanted, rival))
                continue;
            fd = take(rival);
            if (fd < 0 && errno == EADDRINUSE && !(wanted.adapter_port && rival.adapter_port))
                return EADDRNOTAVAIL;
            if (fd < 0)
                return errno;
            close(fd);
        }
    }
    return 0;
}

/* Identifiers that reuse an address may share it until one listens, so they hold nothing. */
static int claim_number(struct cm_id *id, struct claim claim)
{
    int turn = take_turn(claim);
    int error = find_rival(claim);

    if (!error && !id->options.reuses_address) {
        id->socket = take(claim);
        error = id->socket < 0 ? errno : 0;
    }
    if (turn >= 0)
        close(turn);
    if (!error)
        address_set_port(&id->source, claim.number);
    return error;
}

int port_space_claim(struct cm_id *id)
{
    struct claim claim = claim_of(id, &id->source);
    uint64_t start = clock_ns();

    if (claim.families == FAMILY_V6 && !claim.adapter_port && !id->options.takes_ipv6_only)
        claim.families = FAMILY_BOTH;
    if (claim.number)
        return claim.number < IPPORT_RESERVED ? EACCES : claim_number(id, claim);

    for (unsigned tried = 0; tried < NUM_EPHEMERAL; tried++) {
        int error;

        claim.number = FIRST_EPHEMERAL + (start + tried) % NUM_EPHEMERAL;
        error = claim_number(id, claim);
        if (error != EADDRINUSE && error != EADDRNOTAVAIL)
            return error;
    }
    return EADDRNOTAVAIL;
}

int port_space_dial(struct cm_id *id)
{
    struct claim listeners[3];
    int error = ECONNREFUSED;

    listeners[0] = listeners[1] = claim_of(id, &id->destination);
    listeners[1].adapter_port = 0;
    listeners[2] = listeners[1];
    listeners[2].families = FAMILY_BOTH;
    for (size_t i = 0; i < COUNT_OF(listeners) && error == ECONNREFUSED; i++) {
        const struct socket_name name = name_of(listeners[i]);

        error = socket_connect(id->socket, &name) ? 0 : errno;
    }
    return error == EACCES ? ECONNREFUSED : error;
}
