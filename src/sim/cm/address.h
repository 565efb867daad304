/* SPDX-License-Identifier: BSD-3-Clause */
/* Socket addresses, and the ports of the fabric that they stand for. */
#ifndef SIM_CM_ADDRESS_H
#define SIM_CM_ADDRESS_H

#include "sim/fabric/port.h"

#include <netinet/in.h>

/* The kernel's `struct sockaddr_ib`, which only librdmacm's headers declare. */
struct native_address {
    sa_family_t family;
    __be16 pkey;
    __be32 flow;
    struct gid gid;
    __be64 service;
    __be64 service_mask;
    uint64_t scope;
};

union cm_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct native_address native;
};

enum place_kind {
    PLACE_ANY, /* a wildcard or loopback address: any port of this host */
    PLACE_PORT,
    PLACE_ELSEWHERE, /* not on the fabric */
};

struct place {
    enum place_kind kind;
    uint8_t host;
    struct port port;
};

/* 0 for an unknown family. */
size_t address_size(const union cm_address *address);
uint16_t address_port(const union cm_address *address);
void address_set_port(union cm_address *address, uint16_t port);

struct place address_place(const union cm_address *address);
/* Whether one of the machine's real interfaces has it. */
bool address_is_of_machine(const union cm_address *address);

union cm_address address_of_port(sa_family_t family, unsigned host, struct port port);
union cm_address address_of_loopback(sa_family_t family);
/* The GID by which RoCE reaches an IP address. */
struct gid address_gid(const union cm_address *address);

#endif
