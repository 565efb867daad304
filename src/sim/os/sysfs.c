/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapters' files under /sys and /dev, which exist only as answers to calls. */
#include "sim/os/sysfs.h"

#include "sim/base/options.h"
#include "sim/fabric/port.h"
#include "sim/nic/engine.h"
#include "sim/nic/identity.h"
#include "sim/os/lifetime.h"

#include <endian.h>
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/rdma_user_cm.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

/* A PCI domain that no machine has. */
#define PCI_DOMAIN         "5151:00"
#define PCI_ROOT           "/sys/devices/pci" PCI_DOMAIN
#define PCI_BUS            ("/sys/bus/pci/devices/" PCI_DOMAIN)
#define PCI_DRIVER         "/sys/bus/pci/drivers/mlx5_core"
#define UVERBS_MAJOR       231
#define UVERBS_FIRST_MINOR 192
#define CM_CLASS           "/sys/class/misc/rdma_cm"
#define CM_SETTINGS        "/proc/sys/net/rdma_ucm"
#define CM_MAJOR           10
#define CM_MINOR           121
#define MAX_LINKS          8

/*
 * Nothing is stored: a walk describes every file and link, those of a directory side by side,
 * and shows each to `visit` until that returns true. Directories are implied.
 */
struct walk {
    bool (*visit)(struct walk *walk);
    bool is_done;
    char directory[MAX_NODE_PATH];
    struct sysfs_node node;
    const char *wanted;
    unsigned position;
    struct dirent *entry;
};

__attribute__((format(printf, 2, 3))) static void print(char text[MAX_NODE_PATH],
                                                        const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, MAX_NODE_PATH, format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 4, 5))) static void show(struct walk *walk, mode_t type,
                                                       const char *name, const char *format, ...)
{
    va_list arguments;

    if (walk->is_done)
        return;
    walk->node.type = type;
    print(walk->node.path, "%s/%s", walk->directory, name);
    va_start(arguments, format);
    vsnprintf(walk->node.text, sizeof(walk->node.text), format, arguments);
    va_end(arguments);
    walk->is_done = walk->visit(walk);
}

/* Writes bytes as sysfs shows a GID or a GUID. */
static void print_groups(char text[MAX_NODE_PATH], const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i += 2)
        text += sprintf(text, "%s%02x%02x", i ? ":" : "", bytes[i], bytes[i + 1]);
}

static void walk_port(struct walk *walk, struct port port)
{
    bool is_roce = port_is_roce(port);
    char name[MAX_NODE_PATH];
    char text[MAX_NODE_PATH];
    struct gid gid;

    show(walk, S_IFREG, "state", "%s\n", port_is_up(port) ? "4: ACTIVE" : "1: DOWN");
    show(walk, S_IFREG, "phys_state", "%s\n", port_is_up(port) ? "5: LinkUp" : "3: Disabled");
    show(walk, S_IFREG, "link_layer", "%s\n", is_roce ? "Ethernet" : "InfiniBand");
    show(walk, S_IFREG, "rate", "%u Gb/sec (4X %cDR)\n", port_link_gbps(),
         "EHNX"[sim_options.profile->speed]);
    show(walk, S_IFREG, "lid", "0x%x\n", port_lid(port));
    for (unsigned i = 0; i < port_pkey_count(port); i++) {
        print(name, "pkeys/%u", i);
        show(walk, S_IFREG, name, "0x%04x\n", port_pkey(port, i));
    }
    for (unsigned i = 0; i < GID_TABLE_SIZE; i++) {
        port_gid(port, i, &gid);
        print(name, "gids/%u", i);
        print_groups(text, gid.bytes, sizeof(gid));
        show(walk, S_IFREG, name, "%s\n", text);
    }
    for (unsigned i = 0; i < GID_TABLE_SIZE; i++) {
        bool is_v2 = port_gid(port, i, &gid) && port_gid_network(port, i) == NETWORK_ROCE_V2;

        print(name, "gid_attrs/types/%u", i);
        show(walk, S_IFREG, name, "%s\n", is_v2 ? "RoCE v2" : "IB/RoCE v1");
    }
    for (unsigned i = 0; is_roce && port_gid(port, i, &gid); i++) {
        print(name, "gid_attrs/ndevs/%u", i);
        show(walk, S_IFREG, name, "%s\n", sim_options.netdev);
    }
}

static void walk_device(struct walk *walk, unsigned device)
{
    const __be64 guid = htobe64(device_guid(device));
    unsigned id = sim_options.profile->pci_device_id;
    const struct firmware_version *firmware = &sim_options.profile->firmware;
    char pci[MAX_NODE_PATH];
    char name[MAX_NODE_PATH];
    char text[MAX_NODE_PATH];

    print(pci, PCI_ROOT "/" PCI_DOMAIN ":%02x.0", device);
    print(walk->directory, "/sys");
    print(name, "class/infiniband/mlx5_%u", device);
    show(walk, S_IFLNK, name, "%s/infiniband/mlx5_%u", pci, device);
    print(name, "class/infiniband_verbs/uverbs%u", device);
    show(walk, S_IFLNK, name, "%s/infiniband_verbs/uverbs%u", pci, device);
    print(name, "bus/pci/devices/" PCI_DOMAIN ":%02x.0", device);
    show(walk, S_IFLNK, name, "%s", pci);
    print(walk->directory, PCI_DRIVER);
    print(name, PCI_DOMAIN ":%02x.0", device);
    show(walk, S_IFLNK, name, "%s", pci);
    print(walk->directory, "/dev/infiniband");
    print(name, "uverbs%u", device);
    show(walk, S_IFCHR, name, "%s", "");

    print(walk->directory, "%s", pci);
    show(walk, S_IFLNK, "driver", PCI_DRIVER);
    show(walk, S_IFREG, "vendor", "0x%04x\n", PCI_VENDOR_ID);
    show(walk, S_IFREG, "device", "0x%04x\n", id);
    show(walk, S_IFREG, "modalias", "pci:v%08Xd%08Xsv%08Xsd00000000bc02sc07i00\n", PCI_VENDOR_ID,
         id, PCI_VENDOR_ID);
    show(walk, S_IFREG, "current_link_width", "16\n");
    show(walk, S_IFREG, "current_link_speed", "%u.0 GT/s PCIe\n", 8U << sim_options.profile->speed);
    show(walk, S_IFREG, "numa_node", "-1\n");
    /* The first BAR is all UAR pages: its first and last address, and "64-bit, prefetchable". */
    show(walk, S_IFREG, "resource", "0x%016lx 0x%016lx 0x000000000014220c\n", (device + 1UL) << 36,
         ((device + 1UL) << 36) + sim_options.max_uars * 4096 - 1);

    print(walk->directory, "%s/infiniband_verbs/uverbs%u", pci, device);
    show(walk, S_IFLNK, "device", "%s", pci);
    show(walk, S_IFREG, "ibdev", "mlx5_%u\n", device);
    show(walk, S_IFREG, "abi_version", "%d\n", MLX5_IB_UVERBS_ABI_VERSION);
    show(walk, S_IFREG, "dev", "%d:%u\n", UVERBS_MAJOR, UVERBS_FIRST_MINOR + device);

    print(walk->directory, "%s/infiniband/mlx5_%u", pci, device);
    print_groups(text, (const uint8_t *)&guid, sizeof(guid));
    show(walk, S_IFLNK, "device", "%s", pci);
    show(walk, S_IFREG, "node_type", "1: CA\n");
    show(walk, S_IFREG, "node_guid", "%s\n", text);
    show(walk, S_IFREG, "sys_image_guid", "%s\n", text);
    show(walk, S_IFREG, "node_desc", "mlx5sim mlx5_%u\n", device);
    show(walk, S_IFREG, "board_id", "mlx5sim\n");
    show(walk, S_IFREG, "hca_type", "MT%u\n", id);
    show(walk, S_IFREG, "fw_ver", "%d.%d.%d\n", firmware->major, firmware->minor, firmware->patch);
    for (unsigned port = 1; port <= sim_options.ports && !walk->is_done; port++) {
        print(walk->directory, "%s/infiniband/mlx5_%u/ports/%u", pci, device, port);
        walk_port(walk, (struct port){device, port});
    }
}

static void walk_connection_manager(struct walk *walk)
{
    walk->node.device = CM_DEVICE;
    print(walk->directory, "/dev/infiniband");
    show(walk, S_IFCHR, "rdma_cm", "%s", "");
    print(walk->directory, CM_CLASS);
    show(walk, S_IFREG, "abi_version", "%d\n", RDMA_USER_CM_ABI_VERSION);
    show(walk, S_IFREG, "dev", "%d:%d\n", CM_MAJOR, CM_MINOR);
    print(walk->directory, CM_SETTINGS);
    show(walk, S_IFREG, "max_backlog", "1024\n");
}

static bool walk_all(struct walk *walk)
{
    simulator_init();
    engine_lock(); /* a fault may change the options at any time */
    print(walk->directory, "/sys/class/infiniband_verbs");
    show(walk, S_IFREG, "abi_version", "%d\n", IB_USER_VERBS_ABI_VERSION);
    for (unsigned device = 0; device < sim_options.devices && !walk->is_done; device++) {
        walk->node.device = device;
        walk_device(walk, device);
    }
    if (has_feature(FEATURE_RDMACM) && !walk->is_done)
        walk_connection_manager(walk);
    engine_unlock();
    return walk->is_done;
}

/* What follows a directory in a path, from the slash on; NULL if the path is not within it. */
static const char *below(const char *path, const char *directory)
{
    size_t length = strlen(directory);

    return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/')
               ? path + length
               : NULL;
}

bool sysfs_covers(const char *path)
{
    static const char *const prefixes[] = {"/sys/class/infiniband",
                                           "/dev/infiniband",
                                           (PCI_ROOT),
                                           PCI_BUS,
                                           PCI_DRIVER,
                                           CM_CLASS,
                                           CM_SETTINGS};

    for (size_t i = 0; path && i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static bool is_related(struct walk *walk)
{
    return below(walk->wanted, walk->node.path) || below(walk->node.path, walk->wanted);
}

/* Drops empty and "." components. False if the path is too long to be one of ours. */
static bool tidy(const char *path, char tidied[MAX_NODE_PATH])
{
    size_t used = 0;

    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");

        if (used + length + 2 > MAX_NODE_PATH)
            return false;
        if (length != 1 || *path != '.')
            used += sprintf(tidied + used, "/%.*s", (int)length, path);
        path += length;
    }
    return true;
}

bool sysfs_find(const char *path, bool follows_link, struct sysfs_node *node)
{
    char wanted[MAX_NODE_PATH] = "";
    bool is_tidy = tidy(path, wanted);

    for (unsigned links = 0; is_tidy && links < MAX_LINKS; links++) {
        struct walk walk = {.visit = is_related, .wanted = wanted};
        const char *rest;

        if (!walk_all(&walk))
            break;
        *node = walk.node;
        rest = below(wanted, node->path);
        if (!rest) {
            node->type = S_IFDIR;
            print(node->path, "%s", wanted);
            return true;
        }
        if (!*rest && (node->type != S_IFLNK || !follows_link))
            return true;
        if (node->type != S_IFLNK)
            break;
        print(walk.directory, "%s%s", node->text, rest);
        print(wanted, "%s", walk.directory);
    }
    errno = ENOENT;
    return false;
}

void sysfs_stat(const struct sysfs_node *node, struct stat *status)
{
    *status = (struct stat){
        .st_mode = node->type | (node->type == S_IFCHR   ? 0666
                                 : node->type == S_IFREG ? 0444
                                                         : 0755),
        .st_nlink = 1,
        .st_size = node->type == S_IFDIR ? 0 : (off_t)strlen(node->text),
        .st_blksize = 4096,
    };
    if (node->type == S_IFCHR)
        status->st_rdev = node->device == CM_DEVICE
                              ? makedev(CM_MAJOR, CM_MINOR)
                              : makedev(UVERBS_MAJOR, UVERBS_FIRST_MINOR + node->device);
    for (const char *letter = node->path; *letter; letter++)
        status->st_ino = status->st_ino * 31 + *letter;
}

static bool is_wanted_entry(struct walk *walk)
{
    const char *rest = below(walk->node.path, walk->wanted);
    struct dirent *entry = walk->entry;
    size_t length;

    if (!rest || !*rest++)
        return false;
    length = strcspn(rest, "/");
    if (strncmp(entry->d_name, rest, length) == 0 && !entry->d_name[length])
        return false;
    snprintf(entry->d_name, sizeof(entry->d_name), "%.*s", (int)length, rest);
    entry->d_type = rest[length] ? DT_DIR : IFTODT(walk->node.type);
    return walk->position-- == 0;
}

bool sysfs_entry(const char *directory, unsigned position, struct dirent *entry)
{
    struct walk walk = {
        .visit = is_wanted_entry, .wanted = directory, .position = position, .entry = entry};

    *entry = (struct dirent){.d_ino = position + 1, .d_reclen = sizeof(*entry)};
    return walk_all(&walk);
}
