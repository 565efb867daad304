/* SPDX-License-Identifier: BSD-3-Clause */
#include "uct/ib/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rcx_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

bool rcx_next_item(const char **list, rcx_item_t *item)
{
    const char *start = *list + strspn(*list, ",");
    size_t length = strcspn(start, ",");

    snprintf(item->text, sizeof(item->text), "%.*s", (int)length, start);
    *list = start + length;
    return length != 0;
}
