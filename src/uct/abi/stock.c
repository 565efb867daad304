/* SPDX-License-Identifier: BSD-3-Clause */
/* Swaps stock's transports for rcx's in the lists of libuct and libucs. */
#include "uct/abi/stock.h"

#include "uct/abi/auxiliary.h"
#include "uct/abi/md.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static rcx_uct_transport_t *stock_transports[RCX_SERVICES];
static rcx_md_open_t stock_md_open;
static void *stock_library;

static rcx_uct_component_t *find_ib_component(void)
{
    rcx_uct_component_t *component;

    ucs_list_for_each(component, &uct_components_list, link) {
        if (strcmp(component->name, "ib") == 0)
            return component;
    }
    return NULL;
}

static rcx_uct_transport_t *find_transport(rcx_uct_component_t *component, const char *name)
{
    rcx_uct_transport_t *transport;

    ucs_list_for_each(transport, &component->transports, link) {
        if (strcmp(transport->name, name) == 0)
            return transport;
    }
    return NULL;
}

/* The domain keeps its settings where we cannot read them, so we note them as it opens. */
static ucs_status_t open_and_note_md(uct_component_h component, const char *name,
                                     const uct_md_config_t *config, uct_md_h *md)
{
    ucs_status_t status = stock_md_open(component, name, config, md);

    if (status == UCS_OK)
        rcx_md_note(*md, config);
    return status;
}

/* Leaves `old` a list of its own, since stock's destructor unlinks it again. */
static void replace_link(ucs_list_link_t *old, ucs_list_link_t *replacement)
{
    ucs_list_insert_after(old, replacement);
    ucs_list_del(old);
    ucs_list_head_init(old);
}

static bool is_ours(const rcx_uct_transport_t *transport)
{
    return transport != NULL &&
           strncmp(transport->settings.name, RCX_SETTINGS_TITLE, strlen(RCX_SETTINGS_TITLE)) == 0;
}

bool rcx_stock_attach(void)
{
    rcx_uct_component_t *component = find_ib_component();
    Dl_info library;

    for (rcx_service_t service = 0; service < RCX_SERVICES && component != NULL; service++) {
        rcx_uct_transport_t *found = find_transport(component, rcx_service_name(service));

        if (is_ours(found))
            return false;
        stock_transports[service] = found;
    }
    if (component == NULL || stock_transports[RCX_SERVICE_RC] == NULL) {
        ucs_diag("rcx: this UCX has loaded no rc_mlx5 transport, so there is none to replace");
        return false;
    }

    if (dladdr(component, &library) != 0)
        stock_library = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    stock_md_open = component->md_open;
    component->md_open = open_and_note_md;
    return true;
}

rcx_uct_transport_t *rcx_stock_transport(rcx_service_t service)
{
    return stock_transports[service];
}

void rcx_stock_replace(rcx_service_t service, rcx_uct_transport_t *replacement)
{
    replace_link(&stock_transports[service]->link, &replacement->link);
    replace_link(&stock_transports[service]->settings.list, &replacement->settings.list);
}

/* NOLINTNEXTLINE(misc-no-recursion): tables nest a few levels deep */
static bool table_has(const ucs_config_field_t *field, const char *name)
{
    for (; field->name != NULL; field++) {
        if (field->parser.read == ucs_config_sscanf_table
                ? table_has(field->parser.arg, name)
                : field->offset != UCS_CONFIG_DEPRECATED_FIELD_OFFSET &&
                      strcmp(field->name, name) == 0)
            return true;
    }
    return false;
}

bool rcx_stock_has_setting(rcx_service_t service, const char *name)
{
    return table_has(stock_transports[service]->settings.table, name);
}

void rcx_stock_list_settings(rcx_service_t service, rcx_uct_transport_t *replacement,
                             ucs_config_field_t *listing)
{
    static ucs_config_global_list_entry_t entries[RCX_SERVICES];
    ucs_config_global_list_entry_t *entry = &entries[service];

    *entry = replacement->settings;
    entry->table = listing;
#if RCX_UCX_MINOR >= 15
    /* For a misspelt variable, UCX suggests only the names of tables that have been read. */
    entry->flags = UCS_CONFIG_TABLE_FLAG_LOADED;
#endif
    replace_link(&replacement->settings.list, &entry->list);
}

bool rcx_stock_wants_best_route(void)
{
    return RCX_UCX_MINOR > 20 || rcx_stock_function("ucs_netlink_is_best_route") != NULL;
}

rcx_uct_transport_t *rcx_stock_sibling(const char *name)
{
    return find_transport(find_ib_component(), name);
}

static bool has_ud_for_wireup_only(void)
{
    ucs_config_field_t tls_only[] = {{"TLS", "all", "", 0, UCS_CONFIG_TYPE_STRING}, {0}};
    ucs_config_global_list_entry_t table = {.name = "", .table = tls_only, .size = sizeof(char *)};
    char *tls;

    if (rcx_read_settings(&tls, &table) != UCS_OK)
        return false;

    bool answer = rcx_has_ud_for_wireup_only(tls);
    ucs_config_parser_release_opts(&tls, tls_only);
    return answer;
}

/*
 * A copy, since the nested tables serve the other transports too; it lasts as long as the process.
 * Without memory for it, the original.
 */
/* NOLINTNEXTLINE(misc-no-recursion): tables nest a few levels deep */
static ucs_config_field_t *with_small_defaults(const ucs_config_field_t *table)
{
    static const char *const small[][2] = {
        {"RX_QUEUE_LEN", "512"}, {"RX_BUFS_GROW", "64"}, {"TX_BUFS_GROW", "64"}};
    size_t count = 0;

    while (table[count].name != NULL)
        count++;

    ucs_config_field_t *copy = calloc(count + 1, sizeof(*copy));
    if (copy == NULL)
        return (ucs_config_field_t *)table;
    for (size_t i = 0; i < count; i++) {
        copy[i] = table[i];
        if (table[i].parser.read == ucs_config_sscanf_table)
            copy[i].parser.arg = with_small_defaults(table[i].parser.arg);
        for (size_t j = 0; j < RCX_COUNT_OF(small); j++) {
            if (strcmp(table[i].name, small[j][0]) == 0)
                copy[i].dfl_value = small[j][1];
        }
    }
    return copy;
}

void rcx_stock_size_auxiliary_transport(void)
{
    rcx_uct_transport_t *ud = rcx_stock_sibling("ud_mlx5");

    if (ud != NULL && has_ud_for_wireup_only())
        ud->settings.table = with_small_defaults(ud->settings.table);
}

void *rcx_stock_function(const char *name)
{
    return stock_library != NULL ? dlsym(stock_library, name) : NULL;
}

ucs_status_t rcx_stock_open(rcx_service_t service, uct_md_h md, uct_worker_h worker,
                            const uct_iface_params_t *params, uct_iface_h *iface)
{
    rcx_uct_transport_t *stock_transport = stock_transports[service];
    uct_iface_config_t *config = calloc(1, stock_transport->settings.size);

    if (config == NULL)
        return UCS_ERR_NO_MEMORY;

    ucs_status_t status = rcx_read_settings(config, &stock_transport->settings);
    if (status == UCS_OK) {
        status = stock_transport->open(md, worker, params, config, iface);
        ucs_config_parser_release_opts(config, stock_transport->settings.table);
    }
    free(config);
    return status;
}
