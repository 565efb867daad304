/* SPDX-License-Identifier: BSD-3-Clause */
/* How the adapter describes itself, in sysfs and to queries alike. */
#ifndef SIM_NIC_IDENTITY_H
#define SIM_NIC_IDENTITY_H

#include "sim/base/options.h"
#include "sim/base/util.h"

#define PCI_VENDOR_ID  0x15b3
#define IEEE_VENDOR_ID 0x02c9
#define LOG_ACK_DELAY  16
#define NUM_VECTORS    4
#define CLOCK_KHZ      1000000

/* Adapters match tags on InfiniBand alone, and UCX counts on that. */
static inline bool matches_tags(unsigned device)
{
    return has_feature(FEATURE_TAG_MATCHING) && !(sim_options.roce_devices >> device & 1);
}

/* Verbs and the firmware both number the MTUs from 1, for 256 bytes, to 5. */
static inline uint8_t mtu_code(unsigned bytes)
{
    return bytes ? log2_ceil(bytes) - 7 : 0;
}

/* 0 if there is no such code. */
static inline uint16_t mtu_bytes(unsigned code)
{
    return code >= 1 && code <= 5 ? 128 << code : 0;
}

#endif
