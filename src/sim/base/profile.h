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
};

#define MAX_PROFILES 15

/* Off in every profile, as in an adapter's firmware: with them UCX offers only two atomics. */
#define FEATURES_OFF_BY_DEFAULT FEATURE_PCI_ATOMICS

/* The first is the default. Ends with an entry that has no name. */
extern const struct profile profiles[MAX_PROFILES + 1];

/* In the order of their bits. Ends with NULL. */
extern const char *const feature_names[];

#endif
