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

/* An ECE word has its version in the top four bits. The meaning of the rest is not public. */
#define ECE_VERSION_1 0x10000000U
#define ECE_OPTIONS   0x00000003U

/* What the adapter accepts of a word. */
static inline uint32_t ece_accepted(uint32_t asked)
{
    return asked >= ECE_VERSION_1 ? ECE_VERSION_1 | (asked & ECE_OPTIONS) : 0;
}

/* What it offers to a new QP. */
static inline uint32_t ece_offered(uint32_t asked)
{
    return has_feature(FEATURE_ECE) ? ece_accepted(asked | ECE_OPTIONS) : 0;
}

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
