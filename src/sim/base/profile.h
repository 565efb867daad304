/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of adapter, as data. */
#ifndef SIM_BASE_PROFILE_H
#define SIM_BASE_PROFILE_H

#include <stdint.h>

enum feature {
    FEATURE_DEVX = 1 << 0,
    FEATURE_DEVX_QUEUES = 1 << 1,
    FEATURE_BLUEFLAME = 1 << 2,
    FEATURE_NC_UAR = 1 << 3,
    FEATURE_DEVICE_MEMORY = 1 << 4,
    FEATURE_TAG_MATCHING = 1 << 5,
    FEATURE_MULTI_PACKET = 1 << 6,
    FEATURE_CQE_COMPRESSION = 1 << 7,
    FEATURE_INDIRECT_KEYS = 1 << 8,
    FEATURE_MASKED_ATOMICS = 1 << 9,
    FEATURE_PCI_ATOMICS = 1 << 10,
    FEATURE_HOST_ORDER_ATOMICS = 1 << 11,
    FEATURE_RELAXED_ORDERING = 1 << 12,
    FEATURE_DC = 1 << 13,
    FEATURE_RDMACM = 1 << 14,
    FEATURE_UNORDERED_RDMA = 1 << 15,  /* ordering level 1 */
    FEATURE_UNORDERED_SENDS = 1 << 16, /* level 2 */
    FEATURE_FORCED_ORDERING = 1 << 17,
    FEATURE_UNORDERED_BY_ADMIN = 1 << 18, /* a QP that does not force level 0 gets level 1 */
    FEATURE_ECE = 1 << 19,
    FEATURE_ODP = 1 << 20,
    FEATURE_MEMORY_FAULTS = 1 << 21, /* page faults belong to the key, and not to the QP */
    FEATURE_DMA_BUF = 1 << 22,
    FEATURE_PORT_SPEED = 1 << 23, /* the kernel's newer queries of a port */
    FEATURE_RELAXED_ONLY = 1 << 24,
    FEATURE_BOND_HASH = 1 << 25,
    FEATURE_XRC = 1 << 26,
    FEATURE_WINDOWS = 1 << 27, /* and all else that takes a UMR */
};

enum link_speed {
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR,
};

struct firmware_version {
    uint16_t major;
    uint16_t minor;
    uint16_t patch;
};

struct profile {
    const char *name;
    uint16_t pci_device_id;
    struct firmware_version firmware;
    uint64_t missing_features;
    uint64_t added_features; /* of those that are off by default */
    enum link_speed speed;
    uint16_t adaptive_sls; /* a bit for each service level that routes adaptively */
};

#define MAX_PROFILES 15

/* What a ConnectX-5 lacks. PCI atomics are off in its firmware: with them UCX offers only two. */
#define FEATURES_OFF_BY_DEFAULT                                                                    \
    (FEATURE_PCI_ATOMICS | FEATURE_UNORDERED_RDMA | FEATURE_UNORDERED_SENDS |                      \
     FEATURE_FORCED_ORDERING | FEATURE_UNORDERED_BY_ADMIN | FEATURE_ECE | FEATURE_ODP |            \
     FEATURE_MEMORY_FAULTS | FEATURE_DMA_BUF | FEATURE_PORT_SPEED | FEATURE_RELAXED_ONLY |         \
     FEATURE_BOND_HASH)

/* The first is the default. Ends with an entry that has no name. */
extern const struct profile profiles[MAX_PROFILES + 1];

/* In the order of their bits. Ends with NULL. */
extern const char *const feature_names[];

#endif
