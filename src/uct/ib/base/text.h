/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a message in a buffer of fixed size, since there may be no memory left to allocate. */
#ifndef RCX_BASE_TEXT_H
#define RCX_BASE_TEXT_H

#include "uct/abi/compiler.h"

/* Appends to a zero-terminated text, and cuts off what does not fit. */
RCX_PRINTF(3) void rcx_append(char *text, size_t size, const char *format, ...);

#endif
