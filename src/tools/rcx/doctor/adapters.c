/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the adapters and their offloads through libibverbs. */
#include "tools/rcx/doctor/adapters.h"

#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/support/ucx.h"

#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <string.h>
#include <unistd.h>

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
              "Use a ConnectX-5 or later; in a virtual machine, have the host offer it.",
              "absent, so short messages are limited to 318 bytes, and short puts to 220");
    }

    const struct topic tags = {"tag-matching", name};
    if (attr->tm_caps.max_num_tags > 0) {
        found_ok(tags, "%u tags; UCX_RC_MLX5_TM_ENABLE=y turns it on", attr->tm_caps.max_num_tags);
    } else {
        found(LEVEL_NOTE, tags,
              "Leave UCX_RC_MLX5_TM_ENABLE off, or use a ConnectX-5, 6 or 7 on InfiniBand.",
              "absent, so UCP matches tags in software");
    }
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
        examine_ports(context, attr.orig_attr.phys_port_cnt, usable);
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
    if (!ucx_load_verbs()) {
        found(LEVEL_ERROR, (struct topic){"adapter", NULL},
              "Install rdma-core's libibverbs and libmlx5 (ibverbs-providers).",
              "there is no libmlx5 to ask");
        return;
    }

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
