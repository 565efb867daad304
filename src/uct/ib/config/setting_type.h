/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The values of settings. rcx's own reading forgives case, spaces, quotes and units; what that
 * makes nothing of is read as stock reads it. Either is then fitted into the setting's range.
 */
#ifndef RCX_CONFIG_SETTING_TYPE_H
#define RCX_CONFIG_SETTING_TYPE_H

#include "uct/ib/base/port.h"

typedef enum {
    RCX_VALUE_COUNT, /* a number, as are the next three */
    RCX_VALUE_BYTES,
    RCX_VALUE_PKEY,
    RCX_VALUE_CHOICE,  /* the index of a word */
    RCX_VALUE_SECONDS, /* a real, as is the next */
    RCX_VALUE_REAL,
    RCX_VALUE_TEXT
} rcx_value_kind_t;

enum {
    RCX_OR_AUTO = 1,
    RCX_OR_INF = 2,
    RCX_SIGNED = 4,   /* stock takes a sign, and a negative value for inf */
    RCX_UNBOUNDED = 8 /* the maximum is no substitute for more, so the plan must judge */
};

typedef struct {
    rcx_value_kind_t kind;
    unsigned also;
    double min, max;
    const char *const *words;   /* ends with NULL */
    const char *const *printed; /* for each word, the nearest that stock knows; may be NULL */
} rcx_value_type_t;

typedef union {
    unsigned long number; /* may be RCX_AUTO or RCX_INF */
    double real;
    const char *text;
} rcx_value_t;

typedef struct {
    rcx_value_t value, stocks_value;
    enum {
        RCX_FITS,
        RCX_OUT_OF_RANGE, /* `value` is the nearest within it */
        RCX_NO_NUMBER     /* such as "auto" where that means nothing; `value` is unset */
    } fit;
    bool stock_alone_reads, stock_differs;
} rcx_reading_t;

typedef struct {
    char text[128];
} rcx_value_text_t;

/* The first two and four of these, in the order of ucs_ternary_auto_value_t. */
extern const char *const rcx_switch_words[], *const rcx_ternary_words[];

/* False if neither rcx nor stock can read it. A value of text points to `typed`. */
bool rcx_value_parse(const char *typed, const rcx_value_type_t *type, rcx_reading_t *reading);

rcx_value_text_t rcx_value_text(rcx_value_t value, const rcx_value_type_t *type);

/* The same in a form that stock reads, and with that meaning. */
rcx_value_text_t rcx_value_text_for_stock(rcx_value_t value, const rcx_value_type_t *type);

/* Such as "a size from 64 to 65535". */
rcx_value_text_t rcx_value_range(const rcx_value_type_t *type);

/* Without the spaces and quotes around it, or a comment, which ucx.conf keeps. */
rcx_value_text_t rcx_value_trimmed(const char *typed);

#endif
