/* SPDX-License-Identifier: BSD-3-Clause */
/* The parser that libucs calls for each of rcx's settings. */
#include "uct/ib/config/setting_parser.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No list cares for case, spaces, quotes or a comment, and stock reads one only without them. */
static void simplify_list(char *text)
{
    char *end = text;

    for (; *text != '\0' && *text != '#'; text++) {
        if (!isspace((unsigned char)*text) && *text != '"' && *text != '\'')
            *end++ = (char)tolower((unsigned char)*text);
    }
    *end = '\0';
}

int rcx_setting_read_anything(const char *text, void *value, const void *type)
{
    /* After a bad value, libucs reads the default, which an alias lacks. */
    char *copy = strdup(text != NULL ? text : "");

    if (copy != NULL && ((const rcx_value_type_t *)type)->kind == RCX_VALUE_TEXT)
        simplify_list(copy);
    *(char **)value = copy;
    return copy != NULL;
}

int rcx_setting_read(const char *text, void *value, const void *type)
{
    rcx_reading_t reading;

    return (text == NULL || rcx_value_parse(text, type, &reading)) &&
           rcx_setting_read_anything(text, value, type);
}

int rcx_setting_write(char *text, size_t size, const void *value, const void *type)
{
    const char *typed = *(char *const *)value;
    rcx_reading_t reading;

    if (((const rcx_value_type_t *)type)->kind != RCX_VALUE_TEXT &&
        rcx_value_parse(typed, type, &reading) && reading.fit != RCX_NO_NUMBER)
        snprintf(text, size, "%s", rcx_value_text_for_stock(reading.value, type).text);
    else
        snprintf(text, size, "%s", typed);
    return 1;
}

ucs_status_t rcx_setting_clone(const void *from, void *to, const void *type)
{
    return rcx_setting_read_anything(*(char *const *)from, to, type) ? UCS_OK : UCS_ERR_NO_MEMORY;
}

void rcx_setting_release(void *value, const void *type)
{
    (void)type;
    free(*(char **)value);
    *(char **)value = NULL;
}

void rcx_setting_help(char *text, size_t size, const void *type)
{
    snprintf(text, size, "%s", rcx_value_range(type).text);
}
