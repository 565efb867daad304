/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses a port's pkey, MTU and path bits from its tables and the user's settings. */
#include "uct/ib/base/port.h"

#include "uct/ib/base/gid.h"
#include "uct/ib/base/ip.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* DSCP 26 with ECN, which lossless RoCE fabrics are commonly set up for. */
enum {
    DEFAULT_ROCE_V2_TRAFFIC_CLASS = 106
};

static bool read_first_line(const char *path, char *line, int size)
{
    FILE *stream = fopen(path, "re");

    if (stream == NULL)
        return false;

    bool found = fgets(line, size, stream) != NULL && line[0] != '\n';
    fclose(stream);
    return found;
}

/* Reads the number that follows `label` in a file of the device's sysfs folder, or gives -1. */
static long read_number(const rcx_port_t *port, const char *folder, const char *file,
                        const char *label)
{
    char path[IBV_SYSFS_PATH_MAX + 64];
    char line[64];

    snprintf(path, sizeof(path), "%s/%s/%u/%s", port->pd->context->device->ibdev_path, folder,
             port->number, file);
    if (!read_first_line(path, line, sizeof(line)) || strncmp(line, label, strlen(label)) != 0)
        return -1;
    return strtol(line + strlen(label), NULL, 10);
}

uint64_t rcx_port_bar_size(const rcx_port_t *port)
{
    char path[IBV_SYSFS_PATH_MAX + 64];
    char line[64];
    char *rest = line;

    snprintf(path, sizeof(path), "%s/device/resource", port->pd->context->device->ibdev_path);
    if (!read_first_line(path, line, sizeof(line)))
        return 0;

    uint64_t first = strtoull(line, &rest, 16);
    uint64_t last = strtoull(rest, NULL, 16);
    return last > first ? last - first + 1 : 0;
}

static long count_link_drops(const rcx_port_t *port)
{
    return read_number(port, "ports", "counters/link_downed", "");
}

/* Takes the first full membership, or else the first limited one. */
static ucs_status_t choose_pkey(rcx_port_t *port, unsigned table_length, unsigned long wanted,
                                rcx_fault_t *fault)
{
    char present[256] = "";

    port->address.pkey = port->address.ethernet ? RCX_DEFAULT_PKEY : 0;
    for (unsigned i = 0; i < table_length && !(port->address.pkey & RCX_PKEY_FULL_MEMBER); i++) {
        __be16 entry = 0;

        if (ibv_query_pkey(port->pd->context, port->number, (int)i, &entry) != 0)
            return rcx_fail_call(fault, "ibv_query_pkey", errno, (rcx_demand_t){0});

        uint16_t pkey = be16toh(entry);
        uint16_t partition = pkey & ~RCX_PKEY_FULL_MEMBER;
        if (partition == 0)
            continue;
        rcx_append(present, sizeof(present), " 0x%04x", pkey);
        if ((wanted == RCX_AUTO || (wanted & ~RCX_PKEY_FULL_MEMBER) == partition) &&
            (port->address.pkey == 0 || (pkey & RCX_PKEY_FULL_MEMBER))) {
            port->address.pkey = pkey;
            port->pkey_index = i;
        }
    }

    if (port->address.pkey != 0)
        return UCS_OK;
    if (wanted == RCX_AUTO)
        return rcx_fail(fault, UCS_ERR_NO_ELEM,
                        "the port belongs to no partition; check the subnet manager");
    return rcx_fail(fault, UCS_ERR_NO_ELEM, "PKEY=0x%lx is not in the port's table, which has:%s",
                    wanted, present);
}

/* Parses a list like "0,2-5", and keeps the values that the port's LMC allows. */
static ucs_status_t choose_path_bits(rcx_port_t *port, unsigned lmc, const char *list,
                                     rcx_fault_t *fault)
{
    const char *rest = list;
    char *end;

    do {
        unsigned long first = strtoul(rest, &end, 10);
        unsigned long last = first;

        if (end != rest && end[strspn(end, " ")] == '-') {
            rest = strchr(end, '-') + 1;
            last = strtoul(rest, &end, 10);
        }
        if (end == rest || rcx_max(first, last) >= RCX_MAX_PATH_BITS)
            break;
        for (unsigned long bits = rcx_min(first, last); bits <= rcx_max(first, last); bits++) {
            if (bits >> lmc == 0 && port->path_bits_count < RCX_MAX_PATH_BITS)
                port->path_bits[port->path_bits_count++] = bits;
        }
        rest = end + strspn(end, " ");
        if (*rest == '\0' && port->path_bits_count != 0)
            return UCS_OK;
    } while (*rest++ == ',');

    return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                    "LID_PATH_BITS=%s must be a list like 0,2-5, with a value from 0 to %u (the "
                    "port's LMC is %u)",
                    list, (1U << lmc) - 1, lmc);
}

static ucs_status_t choose_mtu(rcx_port_t *port, unsigned long choice, rcx_fault_t *fault)
{
    /* The choices are default, 512, 1024, 2048 and 4096. */
    port->address.mtu = choice == 0 ? port->link_mtu : IBV_MTU_256 + choice;
    if (port->address.mtu <= port->link_mtu)
        return UCS_OK;
    return rcx_fail(fault, UCS_ERR_INVALID_PARAM, "PATH_MTU=%u exceeds the port's active MTU of %u",
                    rcx_mtu_bytes(port->address.mtu), rcx_mtu_bytes(port->link_mtu));
}

static uint8_t default_traffic_class(const rcx_port_t *port)
{
    if (port->address.roce_version != RCX_ROCE_V2)
        return 0;

    long host_wide = read_number(port, "tc", "traffic_class", "Global tclass=");
    return host_wide >= 0 ? host_wide : DEFAULT_ROCE_V2_TRAFFIC_CLASS;
}

static void choose_routing(rcx_port_t *port, const struct ibv_port_attr *attr,
                           const rcx_port_settings_t *settings)
{
    port->address.has_guid = port->address.ethernet || settings->is_global ||
                             (attr->flags & IBV_QPF_GRH_REQUIRED) ||
                             rcx_prefix_is_global(&port->address.gid) ||
                             settings->address_type == RCX_ADDRESS_SITE_LOCAL ||
                             settings->address_type == RCX_ADDRESS_GLOBAL;
    port->service_level = settings->service_level == RCX_AUTO ? 0 : settings->service_level;
    port->traffic_class =
        settings->traffic_class == RCX_AUTO ? default_traffic_class(port) : settings->traffic_class;
    port->hop_limit = settings->hop_limit;
    port->path_factor = settings->path_factor;
    port->reach_mode = settings->local_subnet ? RCX_REACH_BY_SUBNET : settings->reach_mode;

    if (port->address.roce_version != RCX_ROCE_V2)
        return;
    if (port->reach_mode == RCX_REACH_BY_SUBNET && settings->prefix_length != RCX_AUTO)
        port->prefix_length = rcx_min(settings->prefix_length, 128);
    else
        port->prefix_length = rcx_gid_local_prefix_length(&port->address.gid);
}

ucs_status_t rcx_port_open(rcx_port_t *port, const rcx_md_t *md, const char *name,
                           const rcx_port_settings_t *settings, rcx_fault_t *fault)
{
    const char *device = ibv_get_device_name(md->pd->context->device);
    size_t length = strlen(device);
    struct ibv_port_attr attr;
    char *end = NULL;
    unsigned long number = 0;

    if (strncmp(name, device, length) == 0 && name[length] == ':')
        number = strtoul(name + length + 1, &end, 10);
    if (number == 0 || number > UINT8_MAX || *end != '\0')
        return rcx_fail(fault, UCS_ERR_NO_DEVICE, "the memory domain's ports are named like %s:1",
                        device);

    int error = ibv_query_port(md->pd->context, number, &attr);
    if (error == EINVAL)
        return rcx_fail(fault, UCS_ERR_NO_DEVICE, "%s has no port %lu", device, number);
    if (error != 0)
        return rcx_fail_call(fault, "ibv_query_port", error, (rcx_demand_t){0});

    bool ethernet = attr.link_layer == IBV_LINK_LAYER_ETHERNET;
    *port = (rcx_port_t){
        .pd = md->pd,
        .number = number,
        .max_message = rcx_min(attr.max_msg_sz, 1U << 30),
        .link_mtu = attr.active_mtu,
        .flid_route = settings->flid_route,
        .address = {.ethernet = ethernet, .lid = ethernet ? 0 : attr.lid, .source_gid_index = -1},
    };
    snprintf(port->name, sizeof(port->name), "%s", name);
    port->link_drops = count_link_drops(port);
    if (ethernet && settings->service_level != RCX_AUTO && settings->service_level > 7)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "SL=%lu is the Ethernet priority on RoCE, and must be 0 to 7",
                        settings->service_level);

    ucs_status_t status =
        rcx_port_choose_gid(port, md->settings.gid_index, settings->subnets, fault);
    if (status == UCS_OK)
        status = choose_pkey(port, attr.pkey_tbl_len, settings->pkey, fault);
    if (status == UCS_OK)
        status = choose_path_bits(port, attr.lmc, settings->lid_path_bits, fault);
    if (status == UCS_OK)
        status = choose_mtu(port, settings->mtu, fault);
    if (status == UCS_OK)
        choose_routing(port, &attr, settings);
    return status;
}

bool rcx_port_describe_link(const rcx_port_t *port, char *text, size_t size)
{
    struct ibv_port_attr attr;
    int error = ibv_query_port(port->pd->context, port->number, &attr);
    long drops = port->link_drops < 0 ? 0 : count_link_drops(port) - port->link_drops;

    if (error != 0) {
        rcx_append(text, size, "the local device does not answer (%s)", strerror(error));
        return true;
    }
    rcx_append(text, size, "the local port is %s", attr.state == IBV_PORT_ACTIVE ? "up" : "down");
    if (drops > 0)
        rcx_append(text, size, " and went down %ld time(s) since this interface opened", drops);
    return attr.state != IBV_PORT_ACTIVE || drops > 0;
}
