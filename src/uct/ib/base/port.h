/* SPDX-License-Identifier: BSD-3-Clause */
/* The local port of an interface: its address, and how packets leave it. */
#ifndef RCX_BASE_PORT_H
#define RCX_BASE_PORT_H

#include "uct/abi/md.h"
#include "uct/ib/base/address.h"
#include "uct/ib/base/fault.h"
#include "uct/ib/base/notes.h"

/* The values of "auto" and "inf" in a numeric setting. */
#define RCX_AUTO ((unsigned long)-2)
#define RCX_INF  ((unsigned long)-1)

enum {
    RCX_MAX_PATH_BITS = 128
};

typedef enum {
    RCX_REACH_BY_ROUTE,
    RCX_REACH_BY_SUBNET,
    RCX_REACH_ALL,
    RCX_REACH_AS_STOCK /* by route where stock knows of routes, and else by RoCE version alone */
} rcx_reach_mode_t;

typedef enum {
    RCX_ADDRESS_AUTO,
    RCX_ADDRESS_LOCAL,
    RCX_ADDRESS_SITE_LOCAL,
    RCX_ADDRESS_GLOBAL,
    RCX_ADDRESS_ETHERNET
} rcx_address_type_t;

/* The parser stores every number, switch and choice as an unsigned long. */
typedef struct {
    unsigned long address_type, is_global, flid_route;
    unsigned long service_level, traffic_class, hop_limit, paths, pkey, mtu;
    const char *lid_path_bits;
    unsigned long local_subnet, prefix_length, reach_mode, path_factor;
    const char *subnets;
} rcx_port_settings_t;

typedef struct {
    struct ibv_pd *pd;
    char name[UCT_DEVICE_NAME_MAX];
    uint8_t number;
    uint32_t max_message;
    bool is_ndr; /* as stock of this version sees it */
    enum ibv_mtu link_mtu;
    rcx_address_t address;

    uint8_t gid_index;
    uint16_t pkey_index;
    uint8_t service_level, traffic_class, hop_limit;
    bool flid_route;
    rcx_reach_mode_t reach_mode;
    bool needs_best_route;
    unsigned network_device; /* of the GID; 0 if this process cannot see it */
    unsigned prefix_length;  /* of the local subnet; 0 if it is not known */
    unsigned path_factor;
    unsigned path_bits_count;
    uint8_t path_bits[RCX_MAX_PATH_BITS];

    long link_drops; /* as counted when the port was opened, or -1 */
} rcx_port_t;

/* `name` is like "mlx5_0:1". A port holds no resource, so there is nothing to close. */
ucs_status_t rcx_port_open(rcx_port_t *port, const rcx_md_t *md, const char *name,
                           const rcx_port_settings_t *settings, rcx_notes_t *notes,
                           rcx_fault_t *fault);

/* Notes that this port goes without what a setting asks for. */
void rcx_note_lack(rcx_notes_t *notes, const char *name, const rcx_port_t *port, const char *reason,
                   const char *used);

/* Reads the first line of a file in the device's sysfs folder. */
RCX_PRINTF(4)
bool rcx_read_device_file(const struct ibv_device *device, char *line, int size, const char *format,
                          ...);

/* Appends what the link is doing now, and whether it has dropped. True if it is or was down. */
bool rcx_port_describe_link(const rcx_port_t *port, char *text, size_t size);

/* The bytes of the adapter's first PCI BAR, which holds its UAR pages; 0 if sysfs does not tell. */
uint64_t rcx_port_bar_size(const rcx_port_t *port);

#endif
