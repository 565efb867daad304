/* SPDX-License-Identifier: BSD-3-Clause */
/* The UCX_ settings in force, and what the tables of UCX and rcx make of them. */
#include "tools/rcx/doctor/setting_list.h"

#include "tools/rcx/support/outcome.h"
#include "tools/rcx/support/ucx.h"
#include "uct/abi/table.h"

#include <ctype.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char ucx_prefix[] = "UCX_";

/* The rest of `text` if it starts with `prefix`; else NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void copy_trimmed(char *to, size_t size, const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start)) {
        start++;
    }
    while (start < end && isspace((unsigned char)end[-1])) {
        end--;
    }
    snprintf(to, size, "%.*s", (int)(end - start), start);
}

/* Takes NAME=VALUE, in place of any earlier value. False if the name is not one of UCX's. */
static bool add_setting(struct setting_list *list, const char *text, const char *source)
{
    struct setting setting = {0};
    const char *equals = strchr(text, '=');
    if (equals == NULL) {
        return true;
    }
    copy_trimmed(setting.name, sizeof(setting.name), text, equals);
    copy_trimmed(setting.value, sizeof(setting.value), equals + 1, equals + strlen(equals));
    snprintf(setting.source, sizeof(setting.source), "%.*s", (int)sizeof(setting.source) - 1,
             source);
    if (after(setting.name, ucx_prefix) == NULL) {
        return false;
    }

    unsigned index = 0;
    while (index < list->count && strcmp(list->items[index].name, setting.name) != 0) {
        index++;
    }
    if (index < MAX_SETTINGS) {
        list->items[index] = setting;
        list->count += index == list->count;
    }
    return true;
}

/* Leaves out the sections that UCX applies to certain processors only: they start with a filter. */
static void collect_file(struct setting_list *list, const char *folder, const char *relative)
{
    char path[PATH_MAX];
    if (folder == NULL ||
        snprintf(path, sizeof(path), "%s/%s", folder, relative) >= (int)sizeof(path)) {
        return;
    }
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return;
    }
    bool in_section = false;
    bool is_filtered = false;
    for (char line[1024]; fgets(line, sizeof(line), file) != NULL;) {
        const char first = line[strspn(line, " \t")];
        if (first == '[') {
            in_section = true;
            is_filtered = false;
        } else if (first != '#' && first != ';' && !is_filtered) {
            is_filtered = !add_setting(list, line, path) && in_section;
        }
    }
    fclose(file);
}

void settings_collect(struct setting_list *list)
{
    rcx_path_name_t library = rcx_library_path(dlsym(RTLD_DEFAULT, "ucs_status_string"));

    /* In UCX's order: each overrides those before it. */
    collect_file(list, "/etc/ucx", "ucx.conf");
    collect_file(list, dirname(library.text), "../etc/ucx/ucx.conf");
    collect_file(list, getenv("HOME"), "ucx.conf");
    collect_file(list, getenv("UCX_CONFIG_DIR"), "ucx.conf");
    collect_file(list, ".", "ucx.conf");
    for (char **entry = environ; *entry != NULL; entry++) {
        add_setting(list, *entry, "the environment");
    }
}

static void try_field(struct setting *setting, const rcx_setting_t *field, size_t config_size)
{
    setting->is_unknown = false;
    const bool is_cut_short = strlen(setting->value) == sizeof(setting->value) - 1;
    if (is_cut_short || field->offset == UCS_CONFIG_DEPRECATED_FIELD_OFFSET) {
        return;
    }
    const rcx_parser_t *parser = &field->parser;
    void *parsed = allocate(1, config_size);
    if (parser->read(setting->value, parsed, parser->arg) == 1) {
        parser->release(parsed, parser->arg);
    } else {
        parser->help(setting->wanted_syntax, sizeof(setting->wanted_syntax), parser->arg);
    }
    free(parsed);
}

/* A field answers to its name after the prefix of its own table, or of any table around that. */
/* NOLINTNEXTLINE(misc-no-recursion): tables nest a few levels deep */
static void try_table(struct setting *setting, const rcx_table_t *table, const char *prefix,
                      size_t config_size)
{
    const char *name = after(after(setting->name, ucx_prefix), prefix);
    rcx_setting_t field;
    for (size_t i = 0; table != NULL && (field = rcx_table_get(table, i)).name != NULL; i++) {
        if (rcx_table_included(&field) != NULL) {
            try_table(setting, rcx_table_included(&field), prefix, config_size);
            try_table(setting, rcx_table_included(&field), field.name, config_size);
        } else if (name != NULL && strcmp(field.name, name) == 0) {
            try_field(setting, &field, config_size);
        }
    }
}

void settings_try(struct setting_list *list)
{
    ucs_list_link_t *tables = RCX_SYMBOL(RTLD_DEFAULT, ucs_config_global_list);
    for (struct setting *setting = list->items; setting < list->items + list->count; setting++) {
        /* UCX reads these two without a table. */
        setting->is_unknown = strcmp(setting->name, "UCX_CONFIG_DIR") != 0 &&
                              strcmp(setting->name, "UCX_PLUGIN_PATH") != 0;
        const rcx_settings_entry_t *entry;
        ucs_list_for_each(entry, tables, list) {
            try_table(setting, entry->table, entry->prefix != NULL ? entry->prefix : "",
                      entry->size);
        }
    }
}
