/* SPDX-License-Identifier: BSD-3-Clause */
/* What an adapter can do, as far as rcx cares. */
#ifndef RCX_DEV_CAPS_H
#define RCX_DEV_CAPS_H

#include "uct/ib/base/port.h"

enum {
    RCX_UAR_PAGE_SIZE = 4096
};

/* What may reach the peer's memory out of order. Both ends must agree on the last. */
typedef enum {
    RCX_ORDERED,
    RCX_UNORDERED_RDMA, /* the data of reads and writes */
    RCX_UNORDERED_ALL   /* sends too: direct data placement */
} rcx_ordering_level_t;

/* How a bond finds the port of a QP that has not chosen one. */
typedef enum {
    RCX_LAG_BY_QUEUE,
    RCX_LAG_BY_HASH,
    RCX_LAG_OTHERWISE
} rcx_lag_mode_t;

/* Sets of operand sizes have the bits 4 and 8, for so many bytes. */
typedef struct {
    uint8_t plain_sizes, masked_sizes;
    uint8_t pci_add_sizes, pci_swap_sizes;
    bool host_order_64; /* of a 64-bit reply in a buffer; all other replies are big-endian */
} rcx_atomic_caps_t;

typedef struct {
    uint64_t supplies[RCX_SUPPLIES];
    unsigned max_cq_entries, max_srq_entries, max_send_requests, max_reads;
    rcx_atomic_caps_t atomics;
    unsigned tag_list_size; /* 0 without tag matching */
    unsigned tag_header_size;
    bool has_windows;
    bool verbs_place_directly; /* they offer RCX_UNORDERED_ALL, and no level below it */
    bool ece;                  /* without DEVX, known once a QP has been made */

    /* The rest is known through DEVX alone. */
    bool devx;
    int devx_error; /* why not */
    bool blueflame;
    bool receive_pool; /* an RMP: the only receive queue that can be cyclic */
    bool multi_packet;
    bool short_av;                 /* a DCI takes an address vector of one segment */
    rcx_ordering_level_t ordering; /* the highest */
    bool can_force_ordering;       /* else the administrator's setting has a say */
    bool pages_by_qp; /* the domain has on-demand paging of the kind that needs verbs QPs */
    bool relaxed_keys_alone;
    unsigned compressed_sizes; /* has the bits 64 and 128, for CQEs of so many bytes */
    bool qp_chooses_port;
    rcx_lag_mode_t lag_mode;
    unsigned lag_ports; /* 0 unless ports are bonded and a QP can choose among them */
    bool knows_adaptive_sls;
    uint16_t adaptive_sls; /* a bit for each service level with adaptive routing */
} rcx_caps_t;

ucs_status_t rcx_caps_query(const rcx_port_t *port, rcx_service_t service, bool try_devx,
                            rcx_caps_t *caps, rcx_fault_t *fault);

static inline rcx_demand_t rcx_caps_demand(const rcx_caps_t *caps, rcx_supply_t supply,
                                           size_t pinned_bytes)
{
    return (rcx_demand_t){
        .pinned_bytes = pinned_bytes, .supply = supply, .supply_size = caps->supplies[supply]};
}

/* Words the failure of a pool to get its first buffers, of which libucs gives no reason. */
ucs_status_t rcx_caps_fail_pool(const rcx_caps_t *caps, const char *what,
                                const rcx_uct_pool_config_t *pool, size_t buffer_size,
                                rcx_fault_t *fault);

static inline bool rcx_caps_have_device_memory(const rcx_caps_t *caps)
{
    return caps->supplies[RCX_SUPPLY_DEVICE_MEMORY] != 0;
}

static inline bool rcx_caps_have_pci_atomics(const rcx_caps_t *caps)
{
    return caps->atomics.pci_add_sizes != 0 || caps->atomics.pci_swap_sizes != 0;
}

#endif
