/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a port's GID table, and picks an entry by the user's settings or by merit. */
#include "uct/ib/base/gid.h"

#include "uct/abi/stock.h"
#include "uct/ib/base/ip.h"

#include <errno.h>
#include <string.h>

/* A QP names its GID with 8 bits. */
typedef struct {
    unsigned length;
    struct ibv_gid_entry entries[UINT8_MAX + 1];
} table_t;

/* An empty or unusable entry fails a call too, and this must not be taken for one. */
static bool is_fault_of_host(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == EIO;
}

static ucs_status_t read_entries(struct ibv_context *context, uint8_t port_number, unsigned count,
                                 table_t *table, rcx_fault_t *fault)
{
    table->length = rcx_min(count, RCX_COUNT_OF(table->entries));
    for (unsigned i = 0; i < table->length; i++) {
        errno = 0; /* where libibverbs reads sysfs, only this tells why it failed */
        int error = ibv_query_gid_ex(context, port_number, i, &table->entries[i], 0);
        if (error == 0)
            continue;
        error = is_fault_of_host(errno) ? errno : error;
        if (is_fault_of_host(error))
            return rcx_fail_call(fault, "ibv_query_gid_ex", error, (rcx_demand_t){0});
        table->entries[i] = (struct ibv_gid_entry){0};
    }
    return UCS_OK;
}

static ucs_status_t read_table(struct ibv_context *context, uint8_t port_number, table_t *table,
                               rcx_fault_t *fault)
{
    struct ibv_port_attr attr;
    int error = ibv_query_port(context, port_number, &attr);

    table->length = 0;
    if (error != 0)
        return rcx_fail_call(fault, "ibv_query_port", error, (rcx_demand_t){0});
    return read_entries(context, port_number, attr.gid_tbl_len, table, fault);
}

static bool is_in_use(const table_t *table, unsigned long index)
{
    return index < table->length && table->entries[index].gid.global.interface_id != 0;
}

static ucs_status_t check_index(const table_t *table, unsigned long index, rcx_fault_t *fault)
{
    if (is_in_use(table, index))
        return UCS_OK;

    rcx_fail(fault, UCS_ERR_INVALID_PARAM,
             "UCX_IB_GID_INDEX=%lu names no GID; the table has indexes 0 to %d, and in use are:",
             index, (int)table->length - 1);
    for (unsigned i = 0; i < table->length; i++) {
        if (is_in_use(table, i))
            rcx_append(fault->text, sizeof(fault->text), " %u", i);
    }
    return UCS_ERR_INVALID_PARAM;
}

ucs_status_t rcx_check_gid_index(struct ibv_context *context, uint8_t port_number,
                                 unsigned long index, rcx_fault_t *fault)
{
    table_t table;
    ucs_status_t status = read_table(context, port_number, &table, fault);

    return status != UCS_OK ? status : check_index(&table, index, fault);
}

/* Gives an errno. A table also lists GIDs of other network namespaces, which we cannot use. */
static int try_sending_from(const rcx_port_t *port, const struct ibv_gid_entry *entry)
{
    struct ibv_ah_attr path = {
        .grh = {.dgid = entry->gid, .sgid_index = entry->gid_index, .hop_limit = 1},
        .dlid = 0xc000,
        .is_global = 1,
        .port_num = port->number,
    };
    struct ibv_ah *handle = ibv_create_ah(port->pd, &path);

    return handle != NULL ? ibv_destroy_ah(handle) : errno;
}

/* Stock's order of preference, so that both ends of a mixed job pick alike. */
static int merit_of(const struct ibv_gid_entry *entry)
{
    bool link_local = entry->gid.raw[0] == 0xfe && (entry->gid.raw[1] & 0xc0) == 0x80;
    int family_merit = rcx_gid_is_ipv4(&entry->gid) ? 3 : link_local ? 1 : 2;

    return family_merit + (entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? 3 : 0);
}

static ucs_status_t find_best_for_roce(const rcx_port_t *port, const table_t *table,
                                       const char *subnets, unsigned long *index,
                                       rcx_fault_t *fault)
{
    int best_merit = 0;

    for (unsigned i = 0; i < table->length; i++) {
        const struct ibv_gid_entry *entry = &table->entries[i];

        if (!is_in_use(table, i) || merit_of(entry) <= best_merit ||
            rcx_subnets_allow(subnets, &entry->gid) != 1)
            continue;

        int error = try_sending_from(port, entry);
        if (is_fault_of_host(error))
            return rcx_fail_call(fault, "ibv_create_ah", error, (rcx_demand_t){0});
        if (error == 0) {
            best_merit = merit_of(entry);
            *index = i;
        }
    }
    /* A port without an IP address must not end a job that has other ports. Stock takes entry 0. */
    if (best_merit == 0 && strcmp(subnets, "all") == 0 && is_in_use(table, 0))
        *index = 0;
    else if (best_merit == 0)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "the port has no usable GID within ROCE_SUBNETS=%s; check the IP addresses "
                        "of its network device",
                        subnets);
    return UCS_OK;
}

/* A subnet manager that routes by floating LID puts an alias GUID of a known vendor in entry 1. */
static unsigned default_for_infiniband(const rcx_port_t *port, const table_t *table)
{
    static const uint8_t alias_vendor[] = {0x00, 0x14, 0x05};
    const union ibv_gid *alias = &table->entries[1].gid;

    return port->flid_route && is_in_use(table, 1) && rcx_floating_lid(alias) != 0 &&
           memcmp(&alias->raw[8], alias_vendor, sizeof(alias_vendor)) == 0;
}

static ucs_status_t resolve_index(const rcx_port_t *port, const table_t *table, const char *subnets,
                                  unsigned long *index, rcx_fault_t *fault)
{
    if (!port->address.ethernet) {
        if (*index == RCX_GID_INDEX_AUTO)
            *index = default_for_infiniband(port, table);
        return check_index(table, *index, fault);
    }
    if (rcx_subnets_allow(subnets, &(union ibv_gid){0}) < 0)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "ROCE_SUBNETS=%s is neither \"all\" nor a list like 10.0.0.0/8,fd00::/16",
                        subnets);
    if (*index == RCX_GID_INDEX_AUTO)
        return find_best_for_roce(port, table, subnets, index, fault);
    if (strcmp(subnets, "all") != 0)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "UCX_IB_GID_INDEX and ROCE_SUBNETS both choose the GID; set only one");
    return check_index(table, *index, fault);
}

ucs_status_t rcx_port_choose_gid(rcx_port_t *port, unsigned long index, const char *subnets,
                                 rcx_notes_t *notes, rcx_fault_t *fault)
{
    table_t table;
    /* Each entry costs a system call. */
    ucs_status_t status =
        !port->address.ethernet && index == RCX_GID_INDEX_AUTO
            ? read_entries(port->pd->context, port->number, port->flid_route ? 2 : 1, &table, fault)
            : read_table(port->pd->context, port->number, &table, fault);

    if (status != UCS_OK)
        return status;
    status = resolve_index(port, &table, subnets, &index, fault);
    if (status == UCS_ERR_INVALID_PARAM && !rcx_stock_has_setting(RCX_SERVICE_RC, "ROCE_SUBNETS")) {
        rcx_note_lack(notes, "ROCE_SUBNETS", port,
                      index == RCX_GID_INDEX_AUTO ? "the port has no GID there"
                                                  : "UCX_IB_GID_INDEX chooses the GID",
                      "all");
        status = resolve_index(port, &table, "all", &index, fault);
    }
    if (status != UCS_OK)
        return status;

    const struct ibv_gid_entry *entry = &table.entries[index];
    port->gid_index = index;
    port->network_device = entry->ndev_ifindex;
    port->address.gid = entry->gid;
    port->address.ipv6 = port->address.ethernet && !rcx_gid_is_ipv4(&entry->gid);
    port->address.roce_version = !port->address.ethernet                   ? RCX_ROCE_ANY
                                 : entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? RCX_ROCE_V2
                                                                           : RCX_ROCE_V1;
    return UCS_OK;
}
