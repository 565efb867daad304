/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies the table of settings for UCX's global list. libucs hides nothing but aliases, and insists
 * that each has a target at its offset, so a hidden setting is two aliases of each other. It gives
 * an alias no default and never frees one, so they keep their text here.
 */
#include "uct/ib/config/listing.h"

#include "uct/abi/stock.h"
#include "uct/ib/config/setting_parser.h"
#include "uct/ib/config/settings.h"

enum {
    MAX_SETTINGS = RCX_SERVICES * sizeof(rcx_config_t) / sizeof(char *)
};

typedef struct {
    const ucs_config_field_t *field;
    char *typed;
} hidden_t;

/* Aliases, the ends of tables and their inclusions are fewer than the settings that are shown. */
static ucs_config_field_t fields[2 * MAX_SETTINGS], *free_fields = fields;
static hidden_t hidden[MAX_SETTINGS], *free_hidden = hidden;

static int read_hidden(const char *text, void *value, const void *arg)
{
    hidden_t *setting = (hidden_t *)arg;
    const ucs_config_parser_t *parser = &setting->field->parser;

    (void)value;
    parser->release(&setting->typed, parser->arg);
    return text == NULL || parser->read(text, &setting->typed, parser->arg);
}

static int write_hidden(char *text, size_t size, const void *value, const void *arg)
{
    const hidden_t *setting = arg;
    const char *typed = setting->typed != NULL ? setting->typed : setting->field->dfl_value;

    (void)value;
    return rcx_setting_write(text, size, &typed, setting->field->parser.arg);
}

static void help_hidden(char *text, size_t size, const void *arg)
{
    rcx_setting_help(text, size, ((const hidden_t *)arg)->field->parser.arg);
}

static bool must_hide(rcx_service_t service, const ucs_config_field_t *field)
{
    return rcx_is_our_setting(field) && field->dfl_value != NULL &&
           !rcx_stock_has_setting(service, field->name);
}

static ucs_config_field_t as_alias(const ucs_config_field_t *field)
{
    ucs_config_field_t alias = *field;

    free_hidden->field = field;
    alias.dfl_value = NULL;
    alias.parser.read = read_hidden;
    alias.parser.write = write_hidden;
    alias.parser.release = ucs_config_release_nop;
    alias.parser.help = help_hidden;
    alias.parser.arg = free_hidden++;
    return alias;
}

/* NOLINTNEXTLINE(misc-no-recursion): tables nest three deep */
static ucs_config_field_t *copy_table(rcx_service_t service, ucs_config_field_t *table)
{
    ucs_config_field_t *copy = free_fields;

    for (const ucs_config_field_t *field = table; field->name != NULL; field++)
        free_fields += 1 + must_hide(service, field);
    free_fields++;

    for (ucs_config_field_t *field = table, *next = copy; field->name != NULL; field++, next++) {
        ucs_config_field_t *inner = rcx_included_table(field);

        *next = *field;
        if (inner != NULL && inner != uct_iface_config_table) {
            next->parser.arg = copy_table(service, inner);
        } else if (must_hide(service, field)) {
            if (!rcx_setting_is_rcx_only(field))
                field->parser.read = rcx_setting_read_anything;
            next[0] = next[1] = as_alias(field);
            next++;
        }
    }
    return copy;
}

ucs_config_field_t *rcx_make_listing(rcx_service_t service)
{
    return copy_table(service, rcx_settings_tables[service]);
}
