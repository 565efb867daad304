/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A setting as a field of a libucs table. The field holds the text as it was typed, since libucs
 * also reads the settings of transports that a job never opens, and only an interface may warn.
 */
#ifndef RCX_CONFIG_SETTING_PARSER_H
#define RCX_CONFIG_SETTING_PARSER_H

#include "uct/ib/config/setting_type.h"

/* The calls of a rcx_parser_t. A value is a `char *`, and `type` an rcx_value_type_t. */
int rcx_setting_read(const char *text, void *value, const void *type);
int rcx_setting_write(char *text, size_t size, const void *value, const void *type);
ucs_status_t rcx_setting_clone(const void *from, void *to, const void *type);
void rcx_setting_release(void *value, const void *type);
void rcx_setting_help(char *text, size_t size, const void *type);

/* In place of rcx_setting_read, where no value may end a job. */
int rcx_setting_read_anything(const char *text, void *value, const void *type);

#define RCX_SETTING_PARSER(...)                                                                    \
    {                                                                                              \
        .read = rcx_setting_read, .write = rcx_setting_write, .clone = rcx_setting_clone,          \
        .release = rcx_setting_release, .help = rcx_setting_help,                                  \
        .arg = &(const rcx_value_type_t){__VA_ARGS__},                                             \
    }

static inline bool rcx_is_our_setting(const rcx_setting_t *field)
{
    return field->parser.write == rcx_setting_write;
}

/* In a parser's place: another of rcx's tables, or with NULL the one that libuct gives them all. */
#define RCX_INCLUDING(table)                                                                       \
    {                                                                                              \
        .arg = (table)                                                                             \
    }

static inline bool rcx_field_includes(const rcx_setting_t *field)
{
    return field->parser.read == NULL;
}

/* The table of rcx's that a field includes, or NULL. */
static inline const rcx_setting_t *rcx_included_table(const rcx_setting_t *field)
{
    return rcx_field_includes(field) ? field->parser.arg : NULL;
}

#endif
