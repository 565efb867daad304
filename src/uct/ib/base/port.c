/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses a port's pkey, MTU and path bits from its tables and the user's settings. */
#include "uct/ib/base/port.h"

#include "uct/abi/stock.h"
#include "uct/abi/verbs.h"
#include "uct/ib/base/gid.h"
#include "uct/ib/base/ip.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* DSCP 26 with ECN, which lossless RoCE fabrics are commonly set up for. */
enum {
    DEFAULT_ROCE_V2_TRAFFIC_CLASS = 106
};

bool rcx_read_device_file(const struct ibv_device *device, char *line, int size, const char *format,
                          ...)
{
    char path[IBV_SYSFS_PATH_MAX + 64];
    int length = snprintf(path, sizeof(path), "%s/", device->ibdev_path);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path + length, sizeof(path) - length, format, arguments);
    va_end(arguments);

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
    char line[64];

    if (!rcx_read_device_file(port->pd->context->device, line, sizeof(line), "%s/%u/%s", folder,
                              port->number, file) ||
        strncmp(line, label, strlen(label)) != 0)
        return -1;
    return strtol(line + strlen(label), NULL, 10);
}

uint64_t rcx_port_bar_size(const rcx_port_t *port)
{
    char line[64];
    char *rest = line;

    if (!rcx_read_device_file(port->pd->context->device, line, sizeof(line), "device/resource"))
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

void rcx_note_lack(rcx_notes_t *notes, const char *name, const rcx_port_t *port, const char *reason,
                   const char *used)
{
    rcx_note(notes, name, RCX_NOTE_CHANGE, "cannot be honoured on %s: %s; using %s", port->name,
             reason, used);
}

/* Parses a list like "0,2-5", and keeps the values that the port's LMC allows. */
static ucs_status_t choose_path_bits(rcx_port_t *port, unsigned lmc, const char *list,
                                     rcx_notes_t *notes, rcx_fault_t *fault)
{
    const char *rest = list;
    rcx_item_t item;
    ucs_range_spec_t range;

    while (rcx_next_item(&rest, &item)) {
        if (ucs_config_sscanf_range_spec(item.text, &range, NULL) != 1)
            return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                            "LID_PATH_BITS=%s must be a list like 0,2-5, with a value from 0 to %u "
                            "(the port's LMC is %u)",
                            list, (1U << lmc) - 1, lmc);
        for (unsigned bits = rcx_min(range.first, range.last);
             bits <= rcx_max(range.first, range.last) && bits >> lmc == 0 &&
             port->path_bits_count < RCX_MAX_PATH_BITS;
             bits++)
            port->path_bits[port->path_bits_count++] = bits;
    }
    if (port->path_bits_count == 0) {
        port->path_bits[port->path_bits_count++] = 0;
        if (!port->address.ethernet)
            rcx_note_lack(notes, "LID_PATH_BITS", port, "the port's LMC allows none of them", "0");
    }
    return UCS_OK;
}

static void choose_mtu(rcx_port_t *port, unsigned long choice, rcx_notes_t *notes)
{
    /* The choices are default, 512, 1024, 2048 and 4096. */
    enum ibv_mtu wish = choice == 0 ? port->link_mtu : IBV_MTU_256 + choice;

    port->address.mtu = rcx_min(wish, port->link_mtu);
    if (port->address.mtu != wish)
        rcx_note(notes, "PATH_MTU", RCX_NOTE_CHANGE, "exceeds the active MTU of %s; using %u",
                 port->name, rcx_mtu_bytes(port->link_mtu));
}

/* The older field has no room for XDR, and shows NDR in its place. */
static bool is_ndr(struct ibv_context *context, uint8_t number, const struct ibv_port_attr *attr)
{
    enum {
        NDR = 128
    };

    if (attr->active_speed != NDR || !rcx_release.knows_xdr)
        return attr->active_speed == NDR;

    uint32_t speed = rcx_verbs_extended_speed(context, number);
    return speed == 0 || speed == NDR;
}

static void choose_service_level(rcx_port_t *port, unsigned long wish, rcx_notes_t *notes)
{
    port->service_level = wish == RCX_AUTO ? 0 : wish;
    if (port->address.ethernet && port->service_level > 7) {
        port->service_level = 7;
        rcx_note_lack(notes, "SL", port, "on RoCE it is the Ethernet priority, 0 to 7", "7");
    }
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
    port->traffic_class =
        settings->traffic_class == RCX_AUTO ? default_traffic_class(port) : settings->traffic_class;
    port->hop_limit = settings->hop_limit;
    port->path_factor = settings->path_factor;
}

static void choose_reach(rcx_port_t *port, const rcx_port_settings_t *settings)
{
    bool stock_checks_routes = rcx_stock_has_setting(RCX_SERVICE_RC, "ROCE_REACHABILITY_MODE");

    port->reach_mode = settings->local_subnet ? RCX_REACH_BY_SUBNET : settings->reach_mode;
    if (port->reach_mode == RCX_REACH_AS_STOCK && stock_checks_routes)
        port->reach_mode = RCX_REACH_BY_ROUTE;
    port->needs_best_route = !stock_checks_routes || rcx_stock_wants_best_route();
    if (port->address.roce_version == RCX_ROCE_V2 && port->reach_mode == RCX_REACH_BY_SUBNET)
        port->prefix_length =
            settings->prefix_length != RCX_AUTO
                ? rcx_min(settings->prefix_length, 128)
                : rcx_gid_local_prefix_length(&port->address.gid, port->network_device);
}

ucs_status_t rcx_port_open(rcx_port_t *port, const rcx_md_t *md, const char *name,
                           const rcx_port_settings_t *settings, rcx_notes_t *notes,
                           rcx_fault_t *fault)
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
        .is_ndr = is_ndr(md->pd->context, number, &attr),
        .link_mtu = attr.active_mtu,
        .flid_route = settings->flid_route,
        .address = {.ethernet = ethernet, .lid = ethernet ? 0 : attr.lid, .source_gid_index = -1},
    };
    snprintf(port->name, sizeof(port->name), "%s", name);
    port->link_drops = count_link_drops(port);

    ucs_status_t status =
        rcx_port_choose_gid(port, md->settings.gid_index, settings->subnets, notes, fault);
    if (status == UCS_OK)
        status = choose_pkey(port, attr.pkey_tbl_len, settings->pkey, fault);
    if (status == UCS_OK)
        status = choose_path_bits(port, attr.lmc, settings->lid_path_bits, notes, fault);
    if (status != UCS_OK)
        return status;
    choose_mtu(port, settings->mtu, notes);
    choose_service_level(port, settings->service_level, notes);
    choose_routing(port, &attr, settings);
    choose_reach(port, settings);
    return UCS_OK;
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
