/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines an adapter's ports, with their addresses and partitions. */
#include "tools/rcx/doctor/ports.h"

#include "tools/rcx/doctor/connections.h"
#include "tools/rcx/doctor/findings.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    MAX_GIDS_SHOWN = 16,
    PKEY_PARTITION = 0x7fff,
    PKEY_FULL_MEMBER = 0x8000,
};

/* From sysfs, since older releases of libibverbs have no call for it. */
static const char *roce_version(const struct ibv_context *context, uint8_t port, int index)
{
    char path[IBV_SYSFS_PATH_MAX + 64];
    snprintf(path, sizeof(path), "%s/ports/%u/gid_attrs/types/%d", context->device->ibdev_path,
             port, index);
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return "RoCE";
    }
    char type[32];
    const bool is_v2 = fgets(type, sizeof(type), file) != NULL && strstr(type, "v2") != NULL;
    fclose(file);
    return is_v2 ? "RoCE v2" : "RoCE v1";
}

static bool examine_gids(struct ibv_context *context, uint8_t port,
                         const struct ibv_port_attr *attr, const char *name)
{
    const struct topic topic = {"gid", name};
    unsigned valid = 0;
    for (int index = 0; index < attr->gid_tbl_len; index++) {
        union ibv_gid gid;
        char text[INET6_ADDRSTRLEN];
        if (ibv_query_gid(context, port, index, &gid) == 0 && gid.global.interface_id != 0 &&
            valid++ < MAX_GIDS_SHOWN) {
            found_ok(topic, "index %d is %s, %s", index,
                     inet_ntop(AF_INET6, gid.raw, text, sizeof(text)),
                     attr->link_layer == IBV_LINK_LAYER_ETHERNET
                         ? roce_version(context, port, index)
                         : "InfiniBand");
        }
    }
    if (valid > MAX_GIDS_SHOWN) {
        found_ok(topic, "and %u more", valid - MAX_GIDS_SHOWN);
    } else if (valid == 0) {
        found(LEVEL_WARNING, topic,
              "Bring up the port's network interface and give it an IP address.",
              "the table is empty");
    }
    return valid > 0;
}

static void examine_pkeys(struct ibv_context *context, uint8_t port,
                          const struct ibv_port_attr *attr, const char *name)
{
    const struct topic topic = {"pkey", name};
    char list[128] = "";
    bool is_full_member = false;
    for (int index = 0; index < attr->pkey_tbl_len; index++) {
        __be16 pkey;
        if (ibv_query_pkey(context, port, index, &pkey) == 0 &&
            (be16toh(pkey) & PKEY_PARTITION) != 0) {
            const size_t used = strlen(list);
            snprintf(list + used, sizeof(list) - used, "%s%#06x at index %d", used > 0 ? ", " : "",
                     be16toh(pkey), index);
            is_full_member |= (be16toh(pkey) & PKEY_FULL_MEMBER) != 0;
        }
    }
    if (is_full_member) {
        found_ok(topic, "%s", list);
    } else {
        found(LEVEL_WARNING, topic,
              "Have the subnet manager make this port a full member of a partition.",
              "the port is a full member of no partition, so it reaches only peers that are: %s",
              *list != '\0' ? list : "no keys");
    }
}

static bool examine_port(struct ibv_context *context, uint8_t port, const char *name)
{
    const struct topic topic = {"port", name};
    struct ibv_port_attr attr;
    const int error = ibv_query_port(context, port, &attr);
    if (error != 0) {
        found(LEVEL_WARNING, topic, "See the kernel log (dmesg).", "cannot be queried: %s",
              strerror(error));
        return false;
    }
    if (attr.state != IBV_PORT_ACTIVE) {
        found(LEVEL_WARNING, topic,
              attr.state == IBV_PORT_DOWN
                  ? "Check the cable and the switch; on RoCE, bring the network interface up."
                  : "The link is up but not configured: start a subnet manager, such as opensm.",
              "its state is '%s', not active", ibv_port_state_str(attr.state));
        return false;
    }

    const int mtu = 128 << attr.active_mtu;
    if (attr.link_layer == IBV_LINK_LAYER_ETHERNET) {
        found_ok(topic, "active, RoCE, MTU %d", mtu);
    } else {
        found_ok(topic, "active, InfiniBand, LID %u, MTU %d", attr.lid, mtu);
        examine_pkeys(context, port, &attr, name);
    }
    return examine_gids(context, port, &attr, name);
}

void examine_ports(struct ibv_context *context, unsigned count, struct port_list *usable)
{
    const char *name = ibv_get_device_name(context->device);
    for (unsigned port = 1; port <= count && usable->count < MAX_PORTS; port++) {
        struct device_name *port_name = &usable->names[usable->count];
        snprintf(port_name->text, sizeof(port_name->text), "%.24s:%u", name, port);
        if (examine_port(context, (uint8_t)port, port_name->text)) {
            examine_traits(port_name);
            usable->count++;
        }
    }
}
