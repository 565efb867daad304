/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a record for each of stock's memory domains, and finds the verbs objects inside them. */
#include "uct/abi/md.h"

#include "uct/abi/probe.h"
#include "uct/abi/stock.h"

#include <infiniband/mlx5dv.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The PD is followed by the device structure, which starts with the verbs context. */
typedef struct {
    struct ibv_pd *pd;
    struct ibv_context *context;
} stock_md_t;

enum {
    REMEMBERED_PORTS = 8
};

/* A domain closes unseen, so its record stays until another domain opens at the same address. */
typedef struct {
    ucs_list_link_t link;
    uct_md_h md;
    rcx_md_settings_t settings;
    unsigned port_count;
    struct {
        rcx_port_state_t state;
        rcx_md_facts_t facts;
    } ports[REMEMBERED_PORTS];
} record_t;

static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static UCS_LIST_HEAD(records);

static record_t *find_record(uct_md_h md)
{
    record_t *record;

    ucs_list_for_each(record, &records, link) {
        if (record->md == md)
            return record;
    }
    return NULL;
}

typedef struct {
    char text[128];
} setting_t;

static setting_t setting(const uct_md_config_t *config, const char *name)
{
    setting_t value;

    if (uct_config_get((void *)config, name, value.text, sizeof(value.text)) != UCS_OK)
        value.text[0] = '\0';
    return value;
}

static rcx_md_settings_t read_settings(const uct_md_config_t *config)
{
    setting_t gid_index = setting(config, "GID_INDEX");
    setting_t objects = setting(config, "MLX5_DEVX_OBJECTS");
    bool gives_up_odp = strstr(objects.text, "rcqp") != NULL || strstr(objects.text, "dci") != NULL;
    rcx_md_settings_t settings = {
        .gid_index = RCX_GID_INDEX_AUTO,
        .devx = UCS_TRY,
        .may_relax_ordering = setting(config, "PCI_RELAXED_ORDERING").text[0] != 'n',
        .has_relaxed_keys_alone = rcx_release.relaxing_drops_ordered_keys &&
                                  setting(config, "PCI_RELAXED_ORDERING").text[0] == 'y',
        .reads_events = setting(config, "ASYNC_EVENTS").text[0] != 'n',
    };

    if (strcmp(gid_index.text, "inf") == 0)
        settings.gid_index = ULONG_MAX;
    else if (strcmp(gid_index.text, "auto") != 0)
        settings.gid_index = strtoul(gid_index.text, NULL, 10);

    ucs_config_sscanf_ternary(setting(config, "MLX5_DEVX").text, &settings.devx, NULL);
    if (strstr(objects.text, "rcqp") != NULL && strstr(objects.text, "rcsrq") != NULL)
        settings.devx_queues[RCX_SERVICE_RC] = RCX_DEVX_QUEUES_YES;
    if (strstr(objects.text, "dct") != NULL && strstr(objects.text, "dcsrq") != NULL)
        settings.devx_queues[RCX_SERVICE_DC] =
            gives_up_odp ? RCX_DEVX_QUEUES_YES : RCX_DEVX_QUEUES_WITHOUT_ODP;
    for (size_t i = 0; i < RCX_SERVICES && strstr(objects.text, "auto") != NULL; i++)
        settings.devx_queues[i] = RCX_DEVX_QUEUES_WITHOUT_ODP;
    return settings;
}

void rcx_md_note(uct_md_h md, const uct_md_config_t *config)
{
    pthread_mutex_lock(&records_lock);
    record_t *record = find_record(md);
    if (record == NULL && (record = malloc(sizeof(*record))) != NULL)
        ucs_list_add_tail(&records, &record->link);
    if (record != NULL)
        *record = (record_t){.link = record->link, .md = md, .settings = read_settings(config)};
    pthread_mutex_unlock(&records_lock);
}

static bool looks_like_pointer(const void *value)
{
    return (uintptr_t)value >= 4096 && (uintptr_t)value % sizeof(void *) == 0 &&
           (uintptr_t)value >> 56 == 0;
}

bool rcx_md_inspect(uct_md_h md, rcx_md_t *view)
{
    stock_md_t *stock = (stock_md_t *)((char *)md + rcx_release.layout.pd_in_md);

    pthread_mutex_lock(&records_lock);
    record_t *record = find_record(md);
    bool usable =
        record != NULL && looks_like_pointer(stock->pd) && stock->pd->context == stock->context;
    if (usable)
        *view = (rcx_md_t){stock->pd, (rcx_stock_device_t *)&stock->context, record->settings};
    pthread_mutex_unlock(&records_lock);
    return usable;
}

bool rcx_md_is_mlx5(uct_md_h md, rcx_md_t *view)
{
    return rcx_md_inspect(md, view) && mlx5dv_is_supported(view->pd->context->device);
}

unsigned rcx_md_dc_version(const rcx_md_t *md)
{
    enum {
        VERSION_1 = 1 << 6,
        VERSION_2 = 1 << 7
    };
    typedef struct {
        const char *name;
        uint16_t vendor, device;
        unsigned flags;
    } model_t;
    const model_t *(*model_of)(rcx_stock_device_t *) = rcx_stock_function("uct_ib_device_spec");
    unsigned flags = model_of != NULL ? model_of(md->device)->flags : 0;

    return flags & VERSION_2 ? 2 : flags & VERSION_1 ? 1 : 0;
}

uint64_t rcx_md_port_speed(const rcx_md_t *md, uint8_t port)
{
    int (*query)(struct ibv_context *, uint32_t, uint64_t *) =
        rcx_release.asks_for_port_speed ? rcx_stock_function("ibv_query_port_speed") : NULL;
    uint64_t speed;

    return query != NULL && query(md->pd->context, port, &speed) == 0 ? speed : 0;
}

static ucs_status_t recall_or_probe(record_t *record, const rcx_uct_worker_t *worker,
                                    const rcx_port_state_t *port, rcx_md_facts_t *facts)
{
    for (unsigned i = 0; i < rcx_min(record->port_count, REMEMBERED_PORTS); i++) {
        const rcx_port_state_t *known = &record->ports[i].state;

        if (strcmp(known->name, port->name) == 0 && known->paths == port->paths &&
            known->speed == port->speed) {
            *facts = record->ports[i].facts;
            return UCS_OK;
        }
    }

    ucs_status_t status = rcx_probe_stock(record->md, worker, port, facts);
    if (status == UCS_OK) {
        unsigned place = record->port_count++ % REMEMBERED_PORTS;

        record->ports[place].state = *port;
        record->ports[place].facts = *facts;
    }
    return status;
}

ucs_status_t rcx_md_facts(uct_md_h md, const rcx_uct_worker_t *worker, const rcx_port_state_t *port,
                          rcx_md_facts_t *facts)
{
    pthread_mutex_lock(&records_lock);
    record_t *record = find_record(md);
    ucs_status_t status =
        record != NULL ? recall_or_probe(record, worker, port, facts) : UCS_ERR_NO_DEVICE;
    pthread_mutex_unlock(&records_lock);
    return status;
}
