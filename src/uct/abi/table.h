/* SPDX-License-Identifier: BSD-3-Clause */
/* libucs's tables of settings, whose layout depends on its version. */
#ifndef RCX_ABI_TABLE_H
#define RCX_ABI_TABLE_H

#include "uct/abi/library.h"

#include <stdint.h>
#include <ucs/config/parser.h>

typedef struct {
    int (*read)(const char *text, void *value, const void *arg);
    int (*write)(char *text, size_t size, const void *value, const void *arg);
    ucs_status_t (*clone)(const void *from, void *to, const void *arg);
    void (*release)(void *value, const void *arg);
    void (*help)(char *text, size_t size, const void *arg);
    const void *arg;
} rcx_parser_t;

/* A field in rcx's own layout. A name of NULL ends a table. */
typedef struct {
    const char *name, *dfl_value, *doc;
    size_t offset;
    rcx_parser_t parser;
} rcx_setting_t;

/* A table in the layout of this libucs. */
typedef struct rcx_table rcx_table_t;

/* A table as libucs lists it. Before 1.15, `flags` is already what follows the entry. */
typedef struct {
    const char *name, *prefix;
    rcx_table_t *table;
    size_t size;
    ucs_list_link_t list;
    uint8_t flags;
} rcx_settings_entry_t;

/* Starts the titles of our tables of settings, by which a second copy of rcx knows the first. */
#define RCX_SETTINGS_TITLE "rcx ("

typedef enum {
    RCX_PARSER_OF_TABLE,
    RCX_PARSER_OF_STRING,
    RCX_PARSER_OF_ALLOW_LIST,
    RCX_PARSERS
} rcx_stock_parser_t;

/* Comes first, after rcx_release_choose. Returns the name of a symbol that is missing, or NULL. */
const char *rcx_tables_bind(rcx_library_t *libucs);

rcx_parser_t rcx_stock_parser(rcx_stock_parser_t which);
rcx_parser_t rcx_parser_including(const rcx_table_t *table);

/* The table that a field of libucs includes, or NULL. */
rcx_table_t *rcx_table_included(const rcx_setting_t *field);

/* For so many fields and the end; NULL without memory. It is one block, for `free`. */
rcx_table_t *rcx_table_create(size_t count);
rcx_setting_t rcx_table_get(const rcx_table_t *table, size_t index);
void rcx_table_set(rcx_table_t *table, size_t index, const rcx_setting_t *field);

/* Whether it, or a table in it, has a setting of this name, without prefix, that is not deprecated.
 */
bool rcx_table_has(const rcx_table_t *table, const char *name);

/* Changes that setting, wherever it stands. Does nothing without one, or if the text is refused. */
void rcx_table_change(const rcx_table_t *table, void *settings, const char *name, const char *text);

/* From the environment and the files. */
ucs_status_t rcx_table_read(const rcx_settings_entry_t *entry, void *settings);
void rcx_table_release(const rcx_table_t *table, void *settings);

/* The text of one of UCX's own settings, to be freed; NULL if it cannot be read. */
char *rcx_table_read_text(const char *name, const char *usual);

#endif
