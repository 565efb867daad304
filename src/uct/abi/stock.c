/* SPDX-License-Identifier: BSD-3-Clause */
/* Swaps stock's transports for rcx's in the lists of libuct and libucs. */
#include "uct/abi/stock.h"

#include "uct/abi/auxiliary.h"
#include "uct/abi/component.h"
#include "uct/abi/md.h"

#include <stdlib.h>
#include <string.h>

static rcx_uct_transport_t *stock_transports[RCX_SERVICES];
static rcx_md_open_t stock_md_open;
static rcx_library_t *stock_library;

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

static bool allows_ib(const char *modules)
{
    bool is_negated = modules[0] == '^';
    bool names_ib = rcx_list_names(modules + is_negated, "ib");

    return is_negated ? !names_ib : names_ib || strcmp(modules, "all") == 0;
}

/* Where UCX looks for it, with the ending that it gives its modules. */
static bool open_ib_module_in(const char *folder, const char *subfolder)
{
    rcx_path_name_t libucs = rcx_library_path(dlsym(rcx_ucx.ucs, "ucs_mpool_grow"));
    char path[2 * PATH_MAX];

    snprintf(path, sizeof(path), "%s%s/libuct_ib%s", folder, subfolder,
             strchrnul(basename(libucs.text), '.'));
    return dlopen(path, RTLD_LAZY) != NULL;
}

void rcx_stock_open_module(void)
{
    char *modules = rcx_table_read_text("MODULES", "all");
    char *module_dir = rcx_table_read_text("MODULE_DIR", "");

    if (modules != NULL && module_dir != NULL && allows_ib(modules) &&
        !open_ib_module_in(rcx_library_folder(dlsym(rcx_ucx.ucs, "ucs_mpool_grow")).text, "/ucx"))
        open_ib_module_in(module_dir, "");
    free(modules);
    free(module_dir);
}

rcx_stock_state_t rcx_stock_find(void)
{
    rcx_uct_component_t *component = rcx_component_find("ib");

    for (rcx_service_t service = 0; service < RCX_SERVICES && component != NULL; service++) {
        rcx_uct_transport_t *found = rcx_component_transport(component, rcx_service_name(service));

        if (is_ours(found))
            return RCX_STOCK_REPLACED;
        stock_transports[service] = found;
    }
    if (stock_transports[RCX_SERVICE_RC] == NULL)
        return RCX_STOCK_ABSENT;

    /* From 1.18 this is a module of its own, which needs libuct_ib. */
    stock_library = rcx_library_holding(stock_transports[RCX_SERVICE_RC]);
    return RCX_STOCK_FOUND;
}

rcx_library_t *rcx_stock_library(void)
{
    return stock_library;
}

void rcx_stock_attach(void)
{
    rcx_uct_component_t *component = rcx_component_find("ib");

    stock_md_open = component->md_open;
    component->md_open = open_and_note_md;
}

rcx_uct_transport_t *rcx_stock_transport(rcx_service_t service)
{
    return stock_transports[service];
}

void rcx_stock_replace(rcx_service_t service, rcx_uct_transport_t *replacement)
{
    replace_link(rcx_transport_link(stock_transports[service]), rcx_transport_link(replacement));
    replace_link(&stock_transports[service]->settings.list, &replacement->settings.list);
}

void rcx_stock_add(rcx_uct_transport_t *addition)
{
    ucs_list_insert_after(rcx_transport_link(rcx_stock_sibling("rc_mlx5")),
                          rcx_transport_link(addition));
    ucs_list_add_tail(dlsym(rcx_ucx.ucs, "ucs_config_global_list"), &addition->settings.list);
}

bool rcx_stock_has_setting(rcx_service_t service, const char *name)
{
    const rcx_uct_transport_t *model =
        stock_transports[service] ?: stock_transports[RCX_SERVICE_RC];

    return rcx_table_has(model->settings.table, name);
}

void rcx_stock_list_settings(rcx_service_t service, rcx_uct_transport_t *replacement,
                             rcx_table_t *listing)
{
    enum {
        TABLE_WAS_READ = 1 /* for a misspelt variable, UCX suggests only the names of those */
    };
    static rcx_settings_entry_t entries[RCX_SERVICES];
    rcx_settings_entry_t *entry = &entries[service];

    *entry = replacement->settings;
    entry->table = listing;
    entry->flags = TABLE_WAS_READ;
    replace_link(&replacement->settings.list, &entry->list);
}

bool rcx_stock_wants_best_route(void)
{
    return rcx_release.always_wants_best_route ||
           rcx_stock_function("ucs_netlink_is_best_route") != NULL;
}

rcx_uct_transport_t *rcx_stock_sibling(const char *name)
{
    return rcx_component_transport(rcx_component_find("ib"), name);
}

static bool has_ud_for_wireup_only(void)
{
    char *tls = rcx_table_read_text("TLS", "all");
    bool answer = tls != NULL && rcx_has_ud_for_wireup_only(tls);

    free(tls);
    return answer;
}

/*
 * A copy, since the nested tables serve the other transports too; it lasts as long as the process.
 * Without memory for it, the original.
 */
/* NOLINTNEXTLINE(misc-no-recursion): tables nest a few levels deep */
static rcx_table_t *with_small_defaults(rcx_table_t *table)
{
    static const char *const small[][2] = {
        {"RX_QUEUE_LEN", "512"}, {"RX_BUFS_GROW", "64"}, {"TX_BUFS_GROW", "64"}};
    size_t count = 0;

    while (rcx_table_get(table, count).name != NULL)
        count++;

    rcx_table_t *copy = rcx_table_create(count);
    if (copy == NULL)
        return table;
    memcpy(copy, table, count * rcx_release.layout.field);
    for (size_t i = 0; i < count; i++) {
        rcx_setting_t field = rcx_table_get(table, i);

        if (rcx_table_included(&field) != NULL)
            field.parser.arg = with_small_defaults(rcx_table_included(&field));
        for (size_t j = 0; j < RCX_COUNT_OF(small); j++) {
            if (strcmp(field.name, small[j][0]) == 0)
                field.dfl_value = small[j][1];
        }
        rcx_table_set(copy, i, &field);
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
