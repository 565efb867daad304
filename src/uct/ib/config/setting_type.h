/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Parsers for settings. Unlike libucs's, they know each range and forgive case, spaces and units.
 */
#ifndef RCX_CONFIG_SETTING_TYPE_H
#define RCX_CONFIG_SETTING_TYPE_H

#include "uct/ib/base/port.h"

typedef enum {
    RCX_VALUE_COUNT, /* unsigned long, as are the next three */
    RCX_VALUE_BYTES,
    RCX_VALUE_HEX,
    RCX_VALUE_CHOICE,  /* the index of a word */
    RCX_VALUE_SECONDS, /* double, as is the next */
    RCX_VALUE_REAL,
    RCX_VALUE_TEXT /* char *, trimmed */
} rcx_value_kind_t;

enum {
    RCX_OR_AUTO = 1,
    RCX_OR_INF = 2
};

typedef struct {
    rcx_value_kind_t kind;
    unsigned also;
    double min, max;
    const char *const *words; /* ends with NULL */
} rcx_value_type_t;

/* The first two and four of these, in the order of ucs_ternary_auto_value_t. */
extern const char *const rcx_switch_words[], *const rcx_ternary_words[];

int rcx_value_read(const char *text, void *value, const void *type);
int rcx_value_write(char *text, size_t size, const void *value, const void *type);
ucs_status_t rcx_value_clone(const void *from, void *to, const void *type);
void rcx_value_release(void *value, const void *type);
void rcx_value_help(char *text, size_t size, const void *type);

/* Parses a time like "40 ns" or "1.5s". */
bool rcx_parse_seconds(const char *text, double *seconds);

#define RCX_VALUE(...)                                                                             \
    {                                                                                              \
        .read = rcx_value_read, .write = rcx_value_write, .clone = rcx_value_clone,                \
        .release = rcx_value_release, .help = rcx_value_help,                                      \
        RCX_PARSER_WITHOUT_DOC.arg = &(const rcx_value_type_t){__VA_ARGS__},                       \
    }

#endif
