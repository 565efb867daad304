/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of adapter, as data. */
#include "sim/base/profile.h"

#include <stddef.h>

#define CX6_FEATURES (FEATURE_UNORDERED_RDMA | FEATURE_ECE | FEATURE_ODP | FEATURE_DMA_BUF)
#define CX7_FEATURES                                                                               \
    (CX6_FEATURES | FEATURE_FORCED_ORDERING | FEATURE_MEMORY_FAULTS | FEATURE_PORT_SPEED)
#define LOWER_SLS 0x00ff

const struct profile profiles[MAX_PROFILES + 1] = {
    {
        .name = "cx5",
        .pci_device_id = 4119,
        .firmware = {16, 35, 0},
    },
    {
        .name = "cx4",
        .pci_device_id = 4115,
        .firmware = {16, 35, 0},
        .missing_features = FEATURE_DEVICE_MEMORY | FEATURE_TAG_MATCHING | FEATURE_MULTI_PACKET |
                            FEATURE_CQE_COMPRESSION | FEATURE_RELAXED_ORDERING,
    },
    {
        .name = "vf",
        .pci_device_id = 4120,
        .firmware = {16, 35, 0},
        .missing_features = FEATURE_DEVX | FEATURE_DEVICE_MEMORY | FEATURE_TAG_MATCHING,
    },
    {
        .name = "no-blueflame",
        .pci_device_id = 4119,
        .firmware = {16, 35, 0},
        .missing_features = FEATURE_BLUEFLAME,
    },
    {
        .name = "cx6",
        .pci_device_id = 4123,
        .firmware = {20, 39, 0},
        .added_features = CX6_FEATURES,
        .speed = SPEED_HDR,
        .adaptive_sls = LOWER_SLS,
    },
    {
        .name = "cx7",
        .pci_device_id = 4129,
        .firmware = {28, 43, 0},
        .added_features = CX7_FEATURES,
        .speed = SPEED_NDR,
        .adaptive_sls = LOWER_SLS,
    },
    {
        .name = "cx8",
        .pci_device_id = 4131,
        .firmware = {40, 46, 0},
        .missing_features = FEATURE_TAG_MATCHING | FEATURE_MULTI_PACKET,
        .added_features = CX7_FEATURES | FEATURE_UNORDERED_SENDS,
        .speed = SPEED_XDR,
        .adaptive_sls = LOWER_SLS,
    },
};

const char *const feature_names[] = {
    "devx",
    "devx-queues",
    "blueflame",
    "nc-uar",
    "device-memory",
    "tag-matching",
    "multi-packet",
    "cqe-compression",
    "indirect-keys",
    "masked-atomics",
    "pci-atomics",
    "host-order-atomics",
    "relaxed-ordering",
    "dc",
    "rdmacm",
    "unordered-rdma",
    "unordered-sends",
    "forced-ordering",
    "unordered-by-admin",
    "ece",
    "odp",
    "memory-faults",
    "dma-buf",
    "port-speed",
    "relaxed-only",
    "bond-hash",
    "xrc",
    "windows",
    NULL,
};
