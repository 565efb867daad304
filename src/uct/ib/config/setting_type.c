/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads, prints and explains the values of settings. */
#include "uct/ib/config/setting_type.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const rcx_switch_words[] = {"n", "y", NULL};
const char *const rcx_ternary_words[] = {"n", "y", "try", "auto", NULL};

typedef struct {
    const char *name;
    double factor;
} unit_t;

static const unit_t size_units[] = {
    {"", 1},        {"b", 1},        {"k", 0x1p10}, {"kb", 0x1p10}, {"kib", 0x1p10}, {"m", 0x1p20},
    {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30}, {"gb", 0x1p30}, {"gib", 0x1p30}, {NULL, 0}};
static const unit_t time_units[] = {{"", 1},      {"s", 1},     {"sec", 1},
                                    {"m", 60},    {"min", 60},  {"ms", 1e-3},
                                    {"us", 1e-6}, {"ns", 1e-9}, {NULL, 0}};
static const unit_t no_units[] = {{"", 1}, {NULL, 0}};

static const char *const synonyms[][2] = {{"yes", "y"},   {"on", "y"}, {"true", "y"},
                                          {"1", "y"},     {"no", "n"}, {"off", "n"},
                                          {"false", "n"}, {"0", "n"},  {"maybe", "try"}};

/* Returns a copy without the spaces and quotes around it, or a comment, which ucx.conf keeps. */
static char *trimmed(const char *text)
{
    static const char padding[] = " \t\r\n\"'";

    text += strspn(text, padding);

    size_t length = strcspn(text, "#");
    while (length != 0 && strchr(padding, text[length - 1]) != NULL)
        length--;
    return strndup(text, length);
}

static bool parse_number(const char *text, const unit_t *units, double *number)
{
    char *end;
    double value = strtod(text, &end);

    if (end == text || !isfinite(value))
        return false;
    while (isspace((unsigned char)*end))
        end++;
    for (const unit_t *unit = units; unit->name != NULL; unit++) {
        if (strcasecmp(end, unit->name) == 0) {
            *number = value * unit->factor;
            return true;
        }
    }
    return false;
}

bool rcx_parse_seconds(const char *text, double *seconds)
{
    char *clean = trimmed(text);
    bool parsed = clean != NULL && parse_number(clean, time_units, seconds) && *seconds >= 0;

    free(clean);
    return parsed;
}

static bool read_choice(const char *text, const char *const *words, unsigned long *value)
{
    for (size_t i = 0; i < RCX_COUNT_OF(synonyms); i++) {
        if (strcasecmp(text, synonyms[i][0]) == 0)
            text = synonyms[i][1];
    }
    for (unsigned long i = 0; words[i] != NULL; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i;
            return true;
        }
    }
    return false;
}

static bool means_unlimited(const char *text, const rcx_value_type_t *type)
{
    return (type->also & RCX_OR_INF) && (strcasecmp(text, "inf") == 0 || strcmp(text, "-1") == 0);
}

static bool read_real(const char *text, const rcx_value_type_t *type, double *value)
{
    double number = INFINITY;

    if (!means_unlimited(text, type) &&
        (!parse_number(text, type->kind == RCX_VALUE_SECONDS ? time_units : no_units, &number) ||
         number < type->min || number > type->max))
        return false;
    *value = number;
    return true;
}

static bool read_integer(const char *text, const rcx_value_type_t *type, unsigned long *value)
{
    double number;

    if (means_unlimited(text, type)) {
        *value = RCX_INF;
        return true;
    }
    if ((type->also & RCX_OR_AUTO) && strcasecmp(text, "auto") == 0) {
        *value = RCX_AUTO;
        return true;
    }
    /* A pkey of "10" might be meant either way, so hexadecimal must say so. */
    if (type->kind == RCX_VALUE_HEX && strncasecmp(text, "0x", 2) != 0)
        return false;
    if (!parse_number(text, size_units, &number) || number < type->min || number > type->max ||
        number != floor(number))
        return false;
    *value = (unsigned long)number;
    return true;
}

static bool is_real(const rcx_value_type_t *type)
{
    return type->kind == RCX_VALUE_SECONDS || type->kind == RCX_VALUE_REAL;
}

int rcx_value_read(const char *text, void *value, const void *type)
{
    const rcx_value_type_t *expected = type;

    /* After a bad value, newer versions of libucs read the default, which an alias lacks. */
    if (text == NULL)
        return 1;

    char *clean = trimmed(text);
    if (clean == NULL)
        return 0;
    if (expected->kind == RCX_VALUE_TEXT) {
        *(char **)value = clean;
        return 1;
    }

    bool valid = expected->kind == RCX_VALUE_CHOICE ? read_choice(clean, expected->words, value)
                 : is_real(expected)                ? read_real(clean, expected, value)
                                                    : read_integer(clean, expected, value);
    free(clean);
    return valid;
}

static void write_integer(char *text, size_t size, unsigned long value, rcx_value_kind_t kind)
{
    unsigned power = 0;

    if (value == RCX_AUTO || value == RCX_INF) {
        snprintf(text, size, "%s", value == RCX_AUTO ? "auto" : "inf");
        return;
    }
    for (; kind == RCX_VALUE_BYTES && power < 3 && value != 0 && value % 1024 == 0; power++)
        value /= 1024;
    snprintf(text, size, kind == RCX_VALUE_HEX ? "0x%lx%.*s" : "%lu%.*s", value, power != 0,
             &" KMG"[power]);
}

static void write_real(char *text, size_t size, double value, rcx_value_kind_t kind)
{
    if (kind == RCX_VALUE_REAL || isinf(value))
        snprintf(text, size, "%g", value);
    else if (value != 0 && value < 1)
        snprintf(text, size, "%gms", value * 1e3);
    else
        snprintf(text, size, "%gs", value);
}

int rcx_value_write(char *text, size_t size, const void *value, const void *type)
{
    const rcx_value_type_t *expected = type;

    if (expected->kind == RCX_VALUE_TEXT)
        snprintf(text, size, "%s", *(char *const *)value);
    else if (expected->kind == RCX_VALUE_CHOICE)
        snprintf(text, size, "%s", expected->words[*(const unsigned long *)value]);
    else if (is_real(expected))
        write_real(text, size, *(const double *)value, expected->kind);
    else
        write_integer(text, size, *(const unsigned long *)value, expected->kind);
    return 1;
}

ucs_status_t rcx_value_clone(const void *from, void *to, const void *type)
{
    if (((const rcx_value_type_t *)type)->kind == RCX_VALUE_TEXT)
        return ucs_config_clone_string(from, to, NULL);
    memcpy(to, from, sizeof(uint64_t));
    return UCS_OK;
}

void rcx_value_release(void *value, const void *type)
{
    if (((const rcx_value_type_t *)type)->kind == RCX_VALUE_TEXT)
        free(*(char **)value);
}

void rcx_value_help(char *text, size_t size, const void *type)
{
    static const char *const nouns[] = {
        [RCX_VALUE_COUNT] = "a whole number", [RCX_VALUE_BYTES] = "a size",
        [RCX_VALUE_HEX] = "a hex number",     [RCX_VALUE_SECONDS] = "a time",
        [RCX_VALUE_REAL] = "a number",        [RCX_VALUE_TEXT] = "text"};
    const rcx_value_type_t *expected = type;
    char bounds[2][32];

    text[0] = '\0';
    if (expected->kind == RCX_VALUE_CHOICE) {
        for (size_t i = 0; expected->words[i] != NULL; i++)
            rcx_append(text, size, "%s%s", i == 0 ? "one of " : ", ", expected->words[i]);
        return;
    }
    rcx_append(text, size, "%s", nouns[expected->kind]);
    if (expected->kind == RCX_VALUE_TEXT)
        return;

    for (int i = 0; i < 2; i++) {
        double bound = i == 0 ? expected->min : expected->max;

        if (is_real(expected))
            write_real(bounds[i], sizeof(bounds[i]), bound, expected->kind);
        else
            write_integer(bounds[i], sizeof(bounds[i]), (unsigned long)bound, expected->kind);
    }
    rcx_append(text, size, " from %s to %s%s%s", bounds[0], bounds[1],
               expected->also & RCX_OR_AUTO ? ", or auto" : "",
               expected->also & RCX_OR_INF ? ", or inf" : "");
}
