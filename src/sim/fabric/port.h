/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports: their addresses, and which packets they send and accept. */
#ifndef SIM_FABRIC_PORT_H
#define SIM_FABRIC_PORT_H

#include "sim/fabric/packet.h"

#define GID_TABLE_SIZE 8
#define BOND_LINKS     2

struct port {
    uint8_t device;
    uint8_t number; /* from 1 */
};

/* Where a QP or an address handle sends. */
struct path {
    struct gid dgid;
    uint32_t flow_label;
    uint16_t dlid;
    uint16_t udp_source_port;
    uint8_t sgid_index;
    uint8_t sl;
    uint8_t traffic_class;
    uint8_t hop_limit;
    bool is_global;
};

/* What the fabric knows a port by. They follow from its place, so any host can tell them. */
struct port_names {
    uint64_t guid;
    uint8_t ipv4[4];
    uint16_t lid;
};

struct port_names port_names_on(unsigned host, struct port port);
uint64_t device_guid(unsigned device);
bool port_exists(unsigned device, uint64_t number);
bool port_is_roce(struct port port);
bool port_is_bonded(struct port port);
/* A bond's links are numbered from 1, as the ports that they once were. */
bool port_link_is_up(struct port port, unsigned link);
unsigned port_links_up(struct port port);
bool port_is_up(struct port port);
unsigned port_link_gbps(void);
uint16_t port_adaptive_sls(void);
uint16_t port_lid(struct port port);
unsigned port_pkey_count(struct port port);
uint16_t port_pkey(struct port port, unsigned index);

/* False if the table has no such entry. */
bool port_gid(struct port port, unsigned index, struct gid *gid);
enum network port_gid_network(struct port port, unsigned index);
bool gid_is_ipv4(const struct gid *gid);

bool paths_are_equal(const struct path *a, const struct path *b);
bool port_path_is_valid(struct port port, const struct path *path);

/* Fills in a packet's headers. False if the packet would get nowhere. */
bool port_route(struct port port, unsigned pkey_index, const struct path *path,
                struct route *route);
bool port_accepts(struct port port, unsigned pkey_index, const struct route *route);

#endif
