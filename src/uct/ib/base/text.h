/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a message in a buffer of fixed size, since there may be no memory left to allocate. */
#ifndef RCX_BASE_TEXT_H
#define RCX_BASE_TEXT_H

#include "uct/abi/compiler.h"

#include <stdbool.h>

/* Appends to a zero-terminated text, and cuts off what does not fit. */
RCX_PRINTF(3) void rcx_append(char *text, size_t size, const char *format, ...);

typedef struct {
    char text[64];
} rcx_item_t;

/* Takes the next item that is not empty off a list with commas. False after the last. */
bool rcx_next_item(const char **list, rcx_item_t *item);

#endif
