/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads, fits and prints values. On the way a number is a double, and "auto" is not a number. */
#include "uct/ib/config/setting_type.h"

#include <ctype.h>
#include <limits.h>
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

rcx_value_text_t rcx_value_trimmed(const char *typed)
{
    static const char padding[] = " \t\r\n\"'";
    rcx_value_text_t clean;

    typed += strspn(typed, padding);

    size_t length = strcspn(typed, "#");
    while (length != 0 && strchr(padding, typed[length - 1]) != NULL)
        length--;
    snprintf(clean.text, sizeof(clean.text), "%.*s", (int)length, typed);
    return clean;
}

static bool is_real(const rcx_value_type_t *type)
{
    return type->kind == RCX_VALUE_SECONDS || type->kind == RCX_VALUE_REAL;
}

static bool read_choice(const char *text, const char *const *words, unsigned long *index)
{
    for (size_t i = 0; i < RCX_COUNT_OF(synonyms); i++) {
        if (strcasecmp(text, synonyms[i][0]) == 0)
            text = synonyms[i][1];
    }
    for (*index = 0; words[*index] != NULL; ++*index) {
        if (strcasecmp(text, words[*index]) == 0)
            return true;
    }
    return false;
}

static bool read_with_unit(const char *text, const unit_t *units, double *number)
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

static bool read_our_way(const char *text, const rcx_value_type_t *type, double *number)
{
    if ((type->also & RCX_OR_INF) && (strcasecmp(text, "inf") == 0 || strcmp(text, "-1") == 0)) {
        *number = INFINITY;
        return true;
    }
    if ((type->also & RCX_OR_AUTO) && strcasecmp(text, "auto") == 0) {
        *number = NAN;
        return true;
    }
    if (is_real(type))
        return read_with_unit(text, type->kind == RCX_VALUE_SECONDS ? time_units : no_units,
                              number);
    /* A pkey of "10" might be meant either way, so hexadecimal must say so. */
    return (type->kind != RCX_VALUE_PKEY || strncasecmp(text, "0x", 2) == 0) &&
           read_with_unit(text, size_units, number) && *number >= 0 && *number == floor(*number);
}

/* Stock's parsers stop at the first odd character, and let a negative count wrap around. */
static bool read_stocks_way(const char *text, const rcx_value_type_t *type, double *number)
{
    union {
        unsigned long wide;
        unsigned narrow;
    } value = {0};
    int (*read)(const char *, void *, const void *) =
        type->kind == RCX_VALUE_SECONDS ? ucs_config_sscanf_time
        : type->kind == RCX_VALUE_REAL  ? ucs_config_sscanf_double
        : type->kind == RCX_VALUE_BYTES ? ucs_config_sscanf_memunits
        : type->kind == RCX_VALUE_PKEY  ? ucs_config_sscanf_hex
        : type->also & RCX_OR_AUTO      ? ucs_config_sscanf_ulunits
        : type->also & RCX_SIGNED       ? ucs_config_sscanf_int
                                        : ucs_config_sscanf_uint;

    if (is_real(type))
        return read(text, number, NULL) == 1;
    if (read(text, &value, NULL) != 1)
        return false;
    if (read == ucs_config_sscanf_hex)
        *number = strcasecmp(text, "auto") == 0 ? NAN : (double)value.narrow;
    else if (read == ucs_config_sscanf_int || read == ucs_config_sscanf_uint)
        *number = value.narrow == UINT_MAX ? INFINITY : (double)value.narrow;
    else
        *number = value.wide == RCX_AUTO  ? NAN
                  : value.wide == RCX_INF ? INFINITY
                                          : (double)value.wide;
    return true;
}

static rcx_value_t value_of(double number, const rcx_value_type_t *type)
{
    if (is_real(type))
        return (rcx_value_t){.real = number};
    return (rcx_value_t){.number = isnan(number)     ? RCX_AUTO
                                   : number > 0x1p63 ? RCX_INF
                                                     : (unsigned long)number};
}

static double nearest_in_range(double number, const rcx_value_type_t *type)
{
    if (number < 0 && (type->also & RCX_SIGNED))
        return INFINITY;
    if (isnan(number) || (number == INFINITY && (type->also & RCX_OR_INF)))
        return number;
    return fmax(type->also & RCX_UNBOUNDED ? number : fmin(number, type->max), type->min);
}

/* Times that differ by the rounding of their units are the same. */
static bool same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b)) || fabs(a - b) < 1e-12 * fmin(a, b);
}

bool rcx_value_parse(const char *typed, const rcx_value_type_t *type, rcx_reading_t *reading)
{
    rcx_value_text_t clean = rcx_value_trimmed(typed);
    double ours = 0;
    double stocks = 0;

    *reading = (rcx_reading_t){.value.text = typed};
    if (type->kind == RCX_VALUE_TEXT)
        return true;
    if (type->kind == RCX_VALUE_CHOICE)
        return read_choice(clean.text, type->words, &reading->value.number);

    bool stock_reads = read_stocks_way(typed, type, &stocks);
    if (!read_our_way(clean.text, type, &ours)) {
        if (!stock_reads && !read_stocks_way(clean.text, type, &stocks))
            return false;
        reading->stock_alone_reads = true;
        ours = stocks;
    }

    double fitted = nearest_in_range(ours, type);
    reading->value = value_of(fitted, type);
    reading->fit = isnan(ours) && !(type->also & RCX_OR_AUTO) ? RCX_NO_NUMBER
                   : same_number(fitted, ours)                ? RCX_FITS
                                                              : RCX_OUT_OF_RANGE;
    reading->stocks_value = value_of(stocks, type);
    reading->stock_differs = stock_reads && !same_number(fitted, nearest_in_range(stocks, type));
    return true;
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
    snprintf(text, size, kind == RCX_VALUE_PKEY ? "0x%lx%.*s" : "%lu%.*s", value, power != 0,
             &" KMG"[power]);
}

static void write_real(char *text, size_t size, double value, rcx_value_kind_t kind)
{
    if (kind == RCX_VALUE_REAL || isinf(value))
        snprintf(text, size, "%g", value);
    else if (value > 0 && value < 1)
        snprintf(text, size, "%gms", value * 1e3);
    else
        snprintf(text, size, "%gs", value);
}

rcx_value_text_t rcx_value_text(rcx_value_t value, const rcx_value_type_t *type)
{
    rcx_value_text_t out;

    if (type->kind == RCX_VALUE_TEXT)
        snprintf(out.text, sizeof(out.text), "%s", value.text);
    else if (type->kind == RCX_VALUE_CHOICE)
        snprintf(out.text, sizeof(out.text), "%s", type->words[value.number]);
    else if (is_real(type))
        write_real(out.text, sizeof(out.text), value.real, type->kind);
    else
        write_integer(out.text, sizeof(out.text), value.number, type->kind);
    return out;
}

rcx_value_text_t rcx_value_text_for_stock(rcx_value_t value, const rcx_value_type_t *type)
{
    rcx_value_type_t stocks = *type;

    if (type->kind == RCX_VALUE_COUNT && (type->also & RCX_SIGNED) && value.number == RCX_INF)
        return (rcx_value_text_t){"-1"};
    if (type->kind == RCX_VALUE_PKEY && value.number <= UINT16_MAX)
        value.number &= ~RCX_PKEY_FULL_MEMBER;
    if (type->printed != NULL)
        stocks.words = type->printed;
    return rcx_value_text(value, &stocks);
}

rcx_value_text_t rcx_value_range(const rcx_value_type_t *type)
{
    static const char *const nouns[] = {
        [RCX_VALUE_COUNT] = "a whole number", [RCX_VALUE_BYTES] = "a size",
        [RCX_VALUE_PKEY] = "a hex number",    [RCX_VALUE_SECONDS] = "a time",
        [RCX_VALUE_REAL] = "a number",        [RCX_VALUE_TEXT] = "text"};
    rcx_value_text_t out = {""};

    if (type->kind == RCX_VALUE_CHOICE) {
        for (size_t i = 0; type->words[i] != NULL; i++)
            rcx_append(out.text, sizeof(out.text), "%s%s", i == 0 ? "one of " : ", ",
                       type->words[i]);
        return out;
    }
    rcx_append(out.text, sizeof(out.text), "%s", nouns[type->kind]);
    if (type->kind != RCX_VALUE_TEXT)
        rcx_append(out.text, sizeof(out.text), " from %s to %s%s%s",
                   rcx_value_text(value_of(type->min, type), type).text,
                   rcx_value_text(value_of(type->max, type), type).text,
                   type->also & RCX_OR_AUTO ? ", or auto" : "",
                   type->also & RCX_OR_INF ? ", or inf" : "");
    return out;
}
