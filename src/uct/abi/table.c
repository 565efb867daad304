/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and writes fields by the size that they have in this libucs. */
#include "uct/abi/table.h"

#include "uct/abi/release.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From 1.17 a parser has one more call, between `help` and `arg`. */
#define COMMON_PART offsetof(rcx_setting_t, parser.arg)

static struct {
    rcx_parser_t parsers[RCX_PARSERS];
    void *no_doc;
    union {
        ucs_status_t (*by_entry)(void *, const rcx_settings_entry_t *, const char *, int);
        ucs_status_t (*by_table)(void *, const rcx_table_t *, const char *, const char *, int);
        void *address;
    } fill;
    void (*release)(void *, const rcx_table_t *);
    const char *missing;
} ucs;

static void *need(rcx_library_t *libucs, const char *name)
{
    void *symbol = dlsym(libucs, name);

    if (symbol == NULL)
        ucs.missing = name;
    return symbol;
}

static bool has_doc_call(void)
{
    return rcx_release.layout.field > sizeof(rcx_setting_t);
}

const char *rcx_tables_bind(rcx_library_t *libucs)
{
    ucs.parsers[RCX_PARSER_OF_TABLE] = (rcx_parser_t){
        .read = need(libucs, "ucs_config_sscanf_table"),
        .clone = need(libucs, "ucs_config_clone_table"),
        .release = need(libucs, "ucs_config_release_table"),
        .help = need(libucs, "ucs_config_help_table"),
    };
    ucs.parsers[RCX_PARSER_OF_STRING] = (rcx_parser_t){
        .read = need(libucs, "ucs_config_sscanf_string"),
        .release = need(libucs, "ucs_config_release_string"),
    };
    ucs.parsers[RCX_PARSER_OF_ALLOW_LIST] = (rcx_parser_t){
        .read = need(libucs, "ucs_config_sscanf_allow_list"),
        .release = need(libucs, "ucs_config_release_allow_list"),
        .arg = need(libucs, "ucs_config_array_string"),
    };
    ucs.no_doc = has_doc_call() ? need(libucs, "ucs_config_doc_nop") : NULL;
    ucs.fill.address = need(libucs, "ucs_config_parser_fill_opts");
    ucs.release = need(libucs, "ucs_config_parser_release_opts");
    return ucs.missing;
}

rcx_parser_t rcx_stock_parser(rcx_stock_parser_t which)
{
    return ucs.parsers[which];
}

rcx_parser_t rcx_parser_including(const rcx_table_t *table)
{
    rcx_parser_t parser = ucs.parsers[RCX_PARSER_OF_TABLE];

    parser.arg = table;
    return parser;
}

rcx_table_t *rcx_table_included(const rcx_setting_t *field)
{
    bool includes = field->parser.read == ucs.parsers[RCX_PARSER_OF_TABLE].read;

    return includes ? (rcx_table_t *)field->parser.arg : NULL;
}

rcx_table_t *rcx_table_create(size_t count)
{
    return calloc(count + 1, rcx_release.layout.field);
}

rcx_setting_t rcx_table_get(const rcx_table_t *table, size_t index)
{
    const char *start = (const char *)table + index * rcx_release.layout.field;
    rcx_setting_t field;

    memcpy(&field, start, COMMON_PART);
    memcpy(&field.parser.arg, start + rcx_release.layout.field - sizeof(void *), sizeof(void *));
    return field;
}

void rcx_table_set(rcx_table_t *table, size_t index, const rcx_setting_t *field)
{
    char *start = (char *)table + index * rcx_release.layout.field;
    void **rest = (void **)(start + COMMON_PART);

    memcpy(start, field, COMMON_PART);
    if (has_doc_call()) {
        /* A field that is changed keeps the call that it had. */
        *rest = *rest != NULL ? *rest : ucs.no_doc;
        rest++;
    }
    *rest = (void *)field->parser.arg;
}

static bool is_setting(const rcx_setting_t *field, const char *name)
{
    return field->offset != UCS_CONFIG_DEPRECATED_FIELD_OFFSET && strcmp(field->name, name) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): tables nest a few levels deep */
bool rcx_table_has(const rcx_table_t *table, const char *name)
{
    rcx_setting_t field;

    for (size_t i = 0; (field = rcx_table_get(table, i)).name != NULL; i++) {
        const rcx_table_t *inner = rcx_table_included(&field);

        if (inner != NULL ? rcx_table_has(inner, name) : is_setting(&field, name))
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): tables nest a few levels deep */
void rcx_table_change(const rcx_table_t *table, void *settings, const char *name, const char *text)
{
    rcx_setting_t field;

    for (size_t i = 0; (field = rcx_table_get(table, i)).name != NULL; i++) {
        const rcx_parser_t *parser = &field.parser;
        uint64_t trial[16] = {0};

        if (rcx_table_included(&field) != NULL) {
            rcx_table_change(rcx_table_included(&field), (char *)settings + field.offset, name,
                             text);
        } else if (is_setting(&field, name) && parser->read(text, trial, parser->arg) == 1) {
            parser->release(trial, parser->arg);
            parser->release((char *)settings + field.offset, parser->arg);
            parser->read(text, (char *)settings + field.offset, parser->arg);
        }
    }
}

ucs_status_t rcx_table_read(const rcx_settings_entry_t *entry, void *settings)
{
    if (rcx_release.layout.settings_entry > offsetof(rcx_settings_entry_t, flags))
        return ucs.fill.by_entry(settings, entry, UCS_DEFAULT_ENV_PREFIX, 0);
    return ucs.fill.by_table(settings, entry->table, UCS_DEFAULT_ENV_PREFIX, entry->prefix, 0);
}

void rcx_table_release(const rcx_table_t *table, void *settings)
{
    ucs.release(settings, table);
}

char *rcx_table_read_text(const char *name, const char *usual)
{
    rcx_settings_entry_t entry = {.name = "", .table = rcx_table_create(1), .size = sizeof(char *)};
    char *text;
    char *copy = NULL;

    if (entry.table == NULL)
        return NULL;
    rcx_table_set(entry.table, 0,
                  &(rcx_setting_t){name, usual, "", 0, ucs.parsers[RCX_PARSER_OF_STRING]});
    if (rcx_table_read(&entry, &text) == UCS_OK) {
        copy = strdup(text);
        rcx_table_release(entry.table, &text);
    }
    free(entry.table);
    return copy;
}
