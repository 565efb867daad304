/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies the tables of settings into the layout of this libucs. That hides nothing but aliases, and
 * insists that each has a target at its offset, so a hidden setting is two aliases of each other.
 * It gives an alias no default and never frees one, so they keep their text here.
 */
#include "uct/ib/config/listing.h"

#include "uct/abi/stock.h"
#include "uct/ib/config/setting_parser.h"
#include "uct/ib/config/settings.h"

#include <stdlib.h>

enum {
    MAX_SETTINGS = RCX_SERVICES * sizeof(rcx_config_t) / sizeof(char *)
};

typedef struct {
    rcx_setting_t field;
    char *typed;
} hidden_t;

static hidden_t hidden[MAX_SETTINGS], *free_hidden = hidden;

static int read_hidden(const char *text, void *value, const void *arg)
{
    hidden_t *setting = (hidden_t *)arg;
    const rcx_parser_t *parser = &setting->field.parser;

    (void)value;
    parser->release(&setting->typed, parser->arg);
    return text == NULL || parser->read(text, &setting->typed, parser->arg);
}

static int write_hidden(char *text, size_t size, const void *value, const void *arg)
{
    const hidden_t *setting = arg;
    const char *typed = setting->typed != NULL ? setting->typed : setting->field.dfl_value;

    (void)value;
    return rcx_setting_write(text, size, &typed, setting->field.parser.arg);
}

static void help_hidden(char *text, size_t size, const void *arg)
{
    rcx_setting_help(text, size, ((const hidden_t *)arg)->field.parser.arg);
}

static bool must_hide(rcx_service_t service, const rcx_setting_t *field)
{
    return rcx_is_our_setting(field) && field->dfl_value != NULL &&
           !rcx_stock_has_setting(service, field->name);
}

static rcx_setting_t as_alias(const rcx_setting_t *field)
{
    rcx_setting_t alias = *field;

    free_hidden->field = *field;
    alias.dfl_value = NULL;
    alias.parser.read = read_hidden;
    alias.parser.write = write_hidden;
    alias.parser.release = ucs_config_release_nop;
    alias.parser.help = help_hidden;
    alias.parser.arg = free_hidden++;
    return alias;
}

/* NOLINTNEXTLINE(misc-no-recursion): tables nest three deep */
static rcx_table_t *copy_table(rcx_service_t service, rcx_table_use_t use,
                               const rcx_setting_t *table)
{
    size_t count = 0;

    while (table[count].name != NULL)
        count++;

    rcx_table_t *copy = rcx_table_create(2 * count);
    for (size_t from = 0, to = 0; copy != NULL && from < count; from++) {
        rcx_setting_t field = table[from];

        if (rcx_field_includes(&field)) {
            const rcx_setting_t *inner = rcx_included_table(&field);

            field.parser = rcx_parser_including(inner != NULL ? copy_table(service, use, inner)
                                                              : rcx_ucx.iface_table);
            if (field.parser.arg == NULL) {
                free(copy);
                return NULL;
            }
        } else if (must_hide(service, &field)) {
            if (!rcx_setting_is_rcx_only(&table[from]))
                field.parser.read = rcx_setting_read_anything;
            if (use == RCX_TABLE_FOR_LISTING) {
                field = as_alias(&field);
                rcx_table_set(copy, to++, &field);
            }
        }
        rcx_table_set(copy, to++, &field);
    }
    return copy;
}

rcx_table_t *rcx_make_table(rcx_service_t service, rcx_table_use_t use)
{
    return copy_table(service, use, rcx_settings_tables[service]);
}
