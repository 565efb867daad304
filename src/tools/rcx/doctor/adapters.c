/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the adapters and their ports through libibverbs. */
#include "tools/rcx/doctor/adapters.h"

#include "tools/rcx/doctor/findings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_GIDS_SHOWN = 16,
    PKEY_PARTITION = 0x7fff,
    PKEY_FULL_MEMBER = 0x8000,
};

/* The size of a new QP's BlueFlame register, or -1 with errno set. */
static int blueflame_size(struct ibv_context *context)
{
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_cq *cq = pd != NULL ? ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;
    struct ibv_qp_init_attr attr = {.send_cq = cq,
                                    .recv_cq = cq,
                                    .cap = {.max_send_wr = 1, .max_send_sge = 1},
                                    .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = cq != NULL ? ibv_create_qp(pd, &attr) : NULL;
    int cause = errno;

    int size = -1;
    if (qp != NULL) {
        struct mlx5dv_qp rings = {0};
        cause =
            mlx5dv_init_obj(&(struct mlx5dv_obj){.qp = {.in = qp, .out = &rings}}, MLX5DV_OBJ_QP);
        size = cause == 0 ? (int)rings.bf.size : -1;
        ibv_destroy_qp(qp);
    }
    if (cq != NULL) {
        ibv_destroy_cq(cq);
    }
    if (pd != NULL) {
        ibv_dealloc_pd(pd);
    }
    errno = cause;
    return size;
}

static void examine_blueflame(struct ibv_context *context, const char *name)
{
    const struct topic topic = {"blueflame", name};
    const int size = blueflame_size(context);
    if (size > 0) {
        found_ok(topic, "registers of %d bytes", size);
    } else if (size == 0) {
        found(LEVEL_NOTE, topic,
              "Unset MLX5_SHUT_UP_BF. In a virtual machine, have the host allow write combining.",
              "absent, so small messages take a doorbell and a fetch by the adapter");
    } else {
        found(LEVEL_WARNING, topic, "Check the limit on locked memory, and the kernel log (dmesg).",
              "unknown, since no queue pair could be created: %s", strerror(errno));
    }
}

static void examine_devx(struct ibv_device *device, const char *name)
{
    const struct topic topic = {"devx", name};
    struct ibv_context *context = mlx5dv_open_device(
        device, &(struct mlx5dv_context_attr){.flags = MLX5DV_CONTEXT_FLAGS_DEVX});
    if (context != NULL) {
        found_ok(topic, "available");
        ibv_close_device(context);
    } else {
        found(LEVEL_NOTE, topic,
              "Update the firmware and the kernel; for a virtual function or a container, have the "
              "host allow DEVX.",
              "refused (%s), so there are no extended atomics and no remote flush",
              strerror(errno));
    }
}

static void examine_offloads(const struct ibv_device_attr_ex *attr, const char *name)
{
    const struct topic memory = {"device-memory", name};
    if (attr->max_dm_size > 0) {
        found_ok(memory, "%llu KiB", (unsigned long long)attr->max_dm_size / 1024);
    } else {
        found(LEVEL_NOTE, memory,
              "Use a ConnectX-5 or later; NCCL's write-based UCT plugin needs it.",
              "absent, so short messages are limited to about 230 bytes");
    }

    const struct topic tags = {"tag-matching", name};
    if (attr->tm_caps.max_num_tags > 0) {
        found_ok(tags, "%u tags; UCX_RC_MLX5_TM_ENABLE=y turns it on", attr->tm_caps.max_num_tags);
    } else {
        found(LEVEL_NOTE, tags,
              "Leave UCX_RC_MLX5_TM_ENABLE off, or use a ConnectX-5 or later on InfiniBand.",
              "absent, so UCP matches tags in software");
    }
}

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

static void examine_adapter(struct ibv_device *device, struct port_list *usable)
{
    const char *name = ibv_get_device_name(device);
    const struct topic topic = {"adapter", name};
    if (!mlx5dv_is_supported(device)) {
        found(LEVEL_NOTE, topic, "Use stock UCX's rc_verbs on it; rcx needs a ConnectX-4 or later.",
              "not an mlx5 adapter");
        return;
    }
    struct ibv_context *context = ibv_open_device(device);
    struct ibv_device_attr_ex attr;
    const int error = context == NULL ? errno : ibv_query_device_ex(context, NULL, &attr);
    if (context == NULL || error != 0) {
        found(LEVEL_WARNING, topic,
              "Check the permissions of /dev/infiniband/uverbs*, and the kernel log (dmesg) for a "
              "lack of UAR pages.",
              "cannot be opened and queried: %s", strerror(error));
    } else {
        found_ok(topic, "part %u, firmware %s, at most %d queue pairs",
                 attr.orig_attr.vendor_part_id, attr.orig_attr.fw_ver, attr.orig_attr.max_qp);
        examine_devx(device, name);
        examine_blueflame(context, name);
        examine_offloads(&attr, name);
        for (unsigned port = 1; port <= attr.orig_attr.phys_port_cnt && usable->count < MAX_PORTS;
             port++) {
            struct device_name *port_name = &usable->names[usable->count];
            snprintf(port_name->text, sizeof(port_name->text), "%.24s:%u", name, port);
            usable->count += examine_port(context, (uint8_t)port, port_name->text);
        }
    }
    if (context != NULL) {
        ibv_close_device(context);
    }
}

static void explain_absence(void)
{
    const struct topic topic = {"adapter", NULL};
    if (access("/sys/class/infiniband_verbs", F_OK) != 0) {
        found(LEVEL_ERROR, topic,
              "With a ConnectX adapter, run 'modprobe -a mlx5_ib ib_uverbs'. Without one, use the "
              "simulator: 'mlx5sim run -- rcx doctor'.",
              "there is none: the kernel offers no RDMA devices");
    } else if (access("/dev/infiniband", F_OK) != 0) {
        found(LEVEL_ERROR, topic,
              "In a container, pass in /dev/infiniband. On a host, run 'modprobe mlx5_ib'.",
              "there is none: /dev/infiniband is missing");
    } else {
        found(LEVEL_ERROR, topic,
              "Install libibverbs' mlx5 provider (ibverbs-providers), and run 'modprobe mlx5_ib'.",
              "libibverbs finds none");
    }
}

void examine_adapters(struct port_list *usable)
{
    int count = 0;
    struct ibv_device **devices = ibv_get_device_list(&count);
    for (int i = 0; i < count; i++) {
        examine_adapter(devices[i], usable);
    }
    if (devices != NULL) {
        ibv_free_device_list(devices);
    }

    if (count == 0) {
        explain_absence();
    } else if (usable->count == 0) {
        found(LEVEL_ERROR, (struct topic){"port", NULL},
              "Mend what is found above for one of the ports.", "no mlx5 port can carry traffic");
    }
}
