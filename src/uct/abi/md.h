/* SPDX-License-Identifier: BSD-3-Clause */
/* What rcx knows of one of stock's memory domains. */
#ifndef RCX_ABI_MD_H
#define RCX_ABI_MD_H

#include "uct/abi/rating.h"
#include "uct/abi/service.h"
#include "uct/abi/ucx.h"

#include <infiniband/verbs.h>

#define RCX_GID_INDEX_AUTO ((unsigned long)-2)

/* Stock's device structure, which only stock's functions look into. */
typedef struct rcx_stock_device rcx_stock_device_t;

/* The domain's UCX_IB_ settings that bear on a transport. */
typedef struct {
    unsigned long gid_index;
    ucs_ternary_auto_value_t devx;
    enum {
        RCX_DEVX_QUEUES_NO,
        RCX_DEVX_QUEUES_YES,
        RCX_DEVX_QUEUES_WITHOUT_ODP
    } devx_queues[RCX_SERVICES];
    bool may_relax_ordering, has_relaxed_keys_alone;
    bool reads_events;
} rcx_md_settings_t;

typedef struct {
    struct ibv_pd *pd;
    rcx_stock_device_t *device;
    rcx_md_settings_t settings;
} rcx_md_t;

/* What stock's ratings depend on. */
typedef struct {
    char name[UCT_DEVICE_NAME_MAX];
    unsigned long paths; /* as set */
    uint64_t speed;      /* see rcx_md_port_speed */
} rcx_port_state_t;

/* What only a stock interface can tell of a domain and one of its ports. */
typedef struct {
    uint8_t atomic_id; /* the domain shifts its atomic keys by 8 times this */
    bool atomics_unshifted;
    bool has_flush_key;
    uint16_t flush_key_high;

    /* UCP weighs rcx against ud and dc, so the port must be rated as the domain rates it. */
    uct_ppn_bandwidth_t bandwidth;
    rcx_rating_t for_gets, for_others;
    double latency;
    unsigned paths;
    uint8_t priority;
} rcx_md_facts_t;

void rcx_md_note(uct_md_h md, const uct_md_config_t *config);

/* False if the domain is not laid out as its version has it. */
bool rcx_md_inspect(uct_md_h md, rcx_md_t *view);

/* The same, and false also for another vendor's device. */
bool rcx_md_is_mlx5(uct_md_h md, rcx_md_t *view);

/* 1 or 2, by stock's table of adapters; peers must agree on it. 0 if that table does not say. */
unsigned rcx_md_dc_version(const rcx_md_t *md);

/* In 100 Mb/s, as it is now. 0 where stock would not learn that. */
uint64_t rcx_md_port_speed(const rcx_md_t *md, uint8_t port);

/* Asks a stock interface the first time, and remembers the answer while the domain is open. */
ucs_status_t rcx_md_facts(uct_md_h md, const rcx_uct_worker_t *worker, const rcx_port_state_t *port,
                          rcx_md_facts_t *facts);

#endif
