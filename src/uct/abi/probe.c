/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens stock's RC with short queues, reads its attributes and an address, and closes it. */
#include "uct/abi/probe.h"

#include "uct/abi/stock.h"
#include "uct/abi/v2.h"

#include <stdlib.h>

enum {
    ADDRESS_ROOM = 64,
    HAS_FLUSH_KEY = 1,
    ATOMICS_UNSHIFTED = 2
};

/* A stock transport, and the byte offsets in its endpoint address. */
typedef struct {
    const rcx_uct_transport_t *transport;
    size_t atomic_id, flags, flush_key;
} witness_t;

/*
 * But for NUM_PATHS, the user's settings stay out: they are meant for rcx, which checks them by
 * itself. With plain doorbells, stock's CQs and QP share one register, on the same UAR page as
 * ours.
 */
static const char *const frugal_settings[][2] = {
    {"RX_QUEUE_LEN", "32"}, {"RX_BUFS_GROW", "64"}, {"TX_QUEUE_LEN", "16"}, {"TX_CQ_LEN", "32"},
    {"DM_COUNT", "0"},      {"ALLOC", "mmap,heap"}, {"MMIO_MODE", "db"},
};

static ucs_status_t read_keys(const witness_t *witness, uct_iface_h iface, size_t address_length,
                              rcx_md_facts_t *facts)
{
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE, .iface = iface};
    uint8_t address[ADDRESS_ROOM] = {0};
    uct_ep_h ep;

    if (address_length > sizeof(address))
        return UCS_ERR_UNSUPPORTED;

    ucs_status_t status = uct_ep_create(&params, &ep);
    if (status != UCS_OK)
        return status;
    status = uct_ep_get_address(ep, (uct_ep_addr_t *)address);
    uct_ep_destroy(ep);

    facts->has_flush_key =
        (address[witness->flags] & HAS_FLUSH_KEY) && address_length > witness->flush_key;
    facts->atomics_unshifted = address[witness->flags] & ATOMICS_UNSHIFTED;
    facts->flush_key_high = address[witness->flush_key] | address[witness->flush_key + 1] << 8;
    /* From 1.16, a domain without DEVX names an id by which it never shifted its keys. */
    facts->atomic_id =
        rcx_release.names_idle_atomic_id && !facts->has_flush_key ? 0 : address[witness->atomic_id];
    return status;
}

static ucs_status_t read_facts(const witness_t *witness, uct_iface_h iface, rcx_md_facts_t *facts)
{
    uct_iface_attr_t attr;
    ucs_status_t status = uct_iface_query(iface, &attr);

    if (status != UCS_OK)
        return status;
    *facts = (rcx_md_facts_t){
        .bandwidth = attr.bandwidth,
        .for_gets = rcx_rating_of(iface, true, attr.bandwidth),
        .for_others = rcx_rating_of(iface, false, attr.bandwidth),
        .latency = attr.latency.c,
        .paths = attr.dev_num_paths,
        .priority = attr.priority,
    };
    return read_keys(witness, iface, attr.ep_addr_len, facts);
}

static ucs_status_t probe_with(const witness_t *witness, const uct_iface_config_t *config,
                               uct_md_h md, ucs_async_context_t *async, const char *port_name,
                               rcx_md_facts_t *facts)
{
    uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {.tl_name = witness->transport->name, .dev_name = port_name},
    };
    uct_worker_h worker;
    uct_iface_h iface;

    ucs_status_t status = uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker);
    if (status != UCS_OK)
        return status;

    status = witness->transport->open(md, worker, &params, config, &iface);
    if (status == UCS_OK) {
        status = read_facts(witness, iface, facts);
        uct_iface_close(iface);
    }
    uct_worker_destroy(worker);
    return status;
}

/*
 * rc_verbs knows the same keys and ratings, and takes a third of the commands. It is the safer
 * witness too: rc_mlx5 cannot open where DEVX queues are refused, and an old one crashes if it
 * cannot pin its first doorbell record.
 */
static witness_t choose_witness(void)
{
    const rcx_uct_transport_t *rc_verbs = rcx_stock_sibling("rc_verbs");

    if (rc_verbs != NULL)
        return (witness_t){rc_verbs, .flags = 0, .atomic_id = 4, .flush_key = 5};
    return (witness_t){rcx_stock_transport(RCX_SERVICE_RC), .atomic_id = 6, .flags = 7,
                       .flush_key = 8};
}

ucs_status_t rcx_probe_stock(uct_md_h md, const rcx_uct_worker_t *worker,
                             const rcx_port_state_t *port, rcx_md_facts_t *facts)
{
    witness_t witness = choose_witness();
    const rcx_settings_entry_t *entry = &witness.transport->settings;
    uct_iface_config_t *config = calloc(1, entry->size);

    if (config == NULL)
        return UCS_ERR_NO_MEMORY;

    ucs_status_t status =
        ucs_config_parser_set_default_values(config, (ucs_config_field_t *)entry->table);
    if (status == UCS_OK) {
        /* These only save memory, so a name that this version lacks does no harm. */
        for (size_t i = 0; i < RCX_COUNT_OF(frugal_settings); i++)
            rcx_table_change(entry->table, config, frugal_settings[i][0], frugal_settings[i][1]);
        char paths[32];
        ucs_config_sprintf_ulunits(paths, sizeof(paths), &port->paths, NULL);
        rcx_table_change(entry->table, config, "NUM_PATHS", paths);
        status =
            probe_with(&witness, config, md, rcx_worker_state(worker)->async, port->name, facts);
        rcx_table_release(entry->table, config);
    }
    free(config);
    return status;
}
