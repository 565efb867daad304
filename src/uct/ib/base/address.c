/* SPDX-License-Identifier: BSD-3-Clause */
/* Packs and parses device addresses: a flags byte, then the fields that the flags announce. */
#include "uct/ib/base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum {
    HAS_GID_INDEX = 1 << 0,
    HAS_MTU = 1 << 1,
    HAS_PKEY = 1 << 2,
    ETHERNET = 1 << 3,

    /* The upper bits mean one thing on Ethernet, */
    IPV6 = 1 << 4,
    ROCE_VERSION_SHIFT = 5,

    /* and another on InfiniBand. */
    HAS_SITE = 1 << 4,
    HAS_PREFIX = 1 << 5,
    HAS_GUID = 1 << 6
};

enum {
    PREFIX_BYTES = 8,
    SITE_OFFSET = 6,
    MAX_FIELDS = 6
};

static const uint8_t default_prefix[PREFIX_BYTES] = {0xfe, 0x80};
static const uint8_t site_prefix[SITE_OFFSET] = {0xfe, 0xc0};

/* The fields of a packed address, each as it travels. */
typedef struct {
    union ibv_gid gid;
    uint16_t lid, pkey;
    uint8_t mtu, gid_index;
} fields_t;

typedef struct {
    struct {
        uint8_t offset, size;
    } at[MAX_FIELDS];
    unsigned count;
    size_t length;
} layout_t;

static void add_field(layout_t *layout, bool present, size_t offset, size_t size)
{
    if (!present)
        return;
    layout->at[layout->count].offset = offset;
    layout->at[layout->count++].size = size;
    layout->length += size;
}

/* One description of the order serves both directions. */
static layout_t layout_of(uint8_t flags)
{
    layout_t layout = {.length = 1};
    size_t gid = offsetof(fields_t, gid);

    if (flags & ETHERNET) {
        add_field(&layout, true, gid, sizeof(union ibv_gid));
    } else {
        add_field(&layout, true, offsetof(fields_t, lid), 2);
        add_field(&layout, flags & HAS_GUID, gid + PREFIX_BYTES, 8);
        if (flags & HAS_SITE)
            add_field(&layout, true, gid + SITE_OFFSET, 2);
        else
            add_field(&layout, flags & HAS_PREFIX, gid, PREFIX_BYTES);
    }
    add_field(&layout, flags & HAS_MTU, offsetof(fields_t, mtu), 1);
    add_field(&layout, flags & HAS_GID_INDEX, offsetof(fields_t, gid_index), 1);
    add_field(&layout, flags & HAS_PKEY, offsetof(fields_t, pkey), 2);
    return layout;
}

static bool is_site_local(const union ibv_gid *gid)
{
    return memcmp(gid->raw, site_prefix, sizeof(site_prefix)) == 0;
}

bool rcx_prefix_is_global(const union ibv_gid *gid)
{
    return !is_site_local(gid) && memcmp(gid->raw, default_prefix, PREFIX_BYTES) != 0;
}

uint16_t rcx_floating_lid(const union ibv_gid *gid)
{
    static const uint8_t site_local[] = {0xfe, 0xc0, 0, 0};

    return memcmp(gid->raw, site_local, sizeof(site_local)) == 0 ? gid->raw[4] << 8 | gid->raw[5]
                                                                 : 0;
}

static uint8_t flags_of(const rcx_address_t *address)
{
    uint8_t flags = (address->mtu != IBV_MTU_4096 ? HAS_MTU : 0) |
                    (address->pkey != RCX_DEFAULT_PKEY ? HAS_PKEY : 0);

    if (address->ethernet)
        return flags | ETHERNET | (address->ipv6 ? IPV6 : 0) |
               address->roce_version << ROCE_VERSION_SHIFT;
    return flags | (address->has_guid ? HAS_GUID : 0) |
           (is_site_local(&address->gid) ? HAS_SITE : 0) |
           (rcx_prefix_is_global(&address->gid) ? HAS_PREFIX : 0);
}

size_t rcx_address_pack(const rcx_address_t *address, uint8_t packed[RCX_ADDRESS_MAX_LENGTH])
{
    fields_t fields = {address->gid, address->lid, address->pkey, address->mtu, 0};
    uint8_t flags = flags_of(address);
    layout_t layout = layout_of(flags);

    *packed++ = flags;
    for (unsigned i = 0; i < layout.count; packed += layout.at[i++].size)
        memcpy(packed, (uint8_t *)&fields + layout.at[i].offset, layout.at[i].size);
    return layout.length;
}

const char *rcx_address_unpack(const uint8_t *packed, size_t length, rcx_address_t *address)
{
    if (packed == NULL || length == 0)
        return "it is empty";

    uint8_t flags = *packed++;
    bool ethernet = flags & ETHERNET;
    layout_t layout = layout_of(flags);
    fields_t fields = {.pkey = RCX_DEFAULT_PKEY, .mtu = IBV_MTU_4096};

    if (layout.length > length)
        return "it is shorter than its flags say";
    if (!ethernet && (flags & HAS_SITE) && (flags & HAS_PREFIX))
        return "it announces two subnet prefixes";
    if (ethernet && flags >> ROCE_VERSION_SHIFT > RCX_ROCE_ANY)
        return "its RoCE version is unknown";

    memcpy(fields.gid.raw, flags & HAS_SITE ? site_prefix : default_prefix, sizeof(site_prefix));
    for (unsigned i = 0; i < layout.count; packed += layout.at[i++].size)
        memcpy((uint8_t *)&fields + layout.at[i].offset, packed, layout.at[i].size);
    if (fields.mtu < IBV_MTU_256 || fields.mtu > IBV_MTU_4096)
        return "its MTU is unknown";

    *address = (rcx_address_t){
        .gid = fields.gid,
        .ethernet = ethernet,
        .has_guid = ethernet || (flags & HAS_GUID),
        .ipv6 = ethernet && (flags & IPV6),
        .roce_version = ethernet ? flags >> ROCE_VERSION_SHIFT : RCX_ROCE_ANY,
        .mtu = fields.mtu,
        .lid = fields.lid,
        .pkey = fields.pkey,
        .source_gid_index = (int16_t)(flags & HAS_GID_INDEX ? fields.gid_index : -1),
    };
    return NULL;
}

bool rcx_address_same_port(const rcx_address_t *a, const rcx_address_t *b)
{
    size_t known_bytes = a->has_guid && b->has_guid ? sizeof(a->gid) : PREFIX_BYTES;

    return a->ethernet == b->ethernet && a->lid == b->lid &&
           memcmp(a->gid.raw, b->gid.raw, known_bytes) == 0;
}

rcx_address_text_t rcx_address_text(const rcx_address_t *address)
{
    static const char *const versions[] = {"RoCE v1", "RoCE v1.5", "RoCE v2", "RoCE"};
    rcx_address_text_t out;
    char gid[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, address->gid.raw, gid, sizeof(gid));
    if (address->ethernet)
        snprintf(out.text, sizeof(out.text), "GID %s (%s)", gid, versions[address->roce_version]);
    else
        snprintf(out.text, sizeof(out.text), "LID %u (%s %s, pkey 0x%04x)", address->lid,
                 address->has_guid ? "GID" : "subnet", gid, address->pkey);
    return out;
}
