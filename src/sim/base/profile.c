/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of adapter, as data. */
#include "sim/base/profile.h"

#include <stddef.h>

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
    NULL,
};
