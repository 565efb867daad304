/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's address, and the packed form that stock's transports exchange. */
#ifndef RCX_BASE_ADDRESS_H
#define RCX_BASE_ADDRESS_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RCX_DEFAULT_PKEY       0xffff
#define RCX_PKEY_FULL_MEMBER   0x8000
#define RCX_ADDRESS_MAX_LENGTH 23

/* Pass this for a length that the caller of UCX did not give. */
#define RCX_LENGTH_UNKNOWN SIZE_MAX

typedef enum {
    RCX_ROCE_V1,
    RCX_ROCE_V1_5,
    RCX_ROCE_V2,
    RCX_ROCE_ANY
} rcx_roce_version_t;

typedef struct {
    union ibv_gid gid;
    bool ethernet;
    bool has_guid; /* InfiniBand sends the lower half of its GID only for global routing */
    bool ipv6;
    rcx_roce_version_t roce_version;
    enum ibv_mtu mtu;
    uint16_t lid;
    uint16_t pkey;
    int16_t source_gid_index; /* the index that the reader is to send from, or -1 */
} rcx_address_t;

typedef struct {
    char text[112];
} rcx_address_text_t;

/* Returns the length. */
size_t rcx_address_pack(const rcx_address_t *address, uint8_t packed[RCX_ADDRESS_MAX_LENGTH]);

/* Returns NULL, or what is wrong with it. Reads no more than `length` bytes. */
const char *rcx_address_unpack(const uint8_t *packed, size_t length, rcx_address_t *address);

bool rcx_address_same_port(const rcx_address_t *a, const rcx_address_t *b);

/* Whether the prefix is neither the default nor site-local, so that packets need a GRH. */
bool rcx_prefix_is_global(const union ibv_gid *gid);

/* A prefix fec0:0:F:S holds a LID F that is valid across routers, and the subnet's number S. */
uint16_t rcx_floating_lid(const union ibv_gid *gid);

rcx_address_text_t rcx_address_text(const rcx_address_t *address);

/*
 * Whether UCX made it from a path that librdmacm has resolved; no port publishes a GID index. Its
 * MTU is then the one that both ends take, and it leaves out the pkey.
 */
static inline bool rcx_address_is_from_rdmacm(const rcx_address_t *address)
{
    return address->source_gid_index >= 0;
}

static inline unsigned rcx_mtu_bytes(enum ibv_mtu mtu)
{
    return 128U << mtu;
}

#endif
