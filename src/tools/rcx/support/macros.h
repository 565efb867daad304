/* SPDX-License-Identifier: BSD-3-Clause */
/* What C lacks. */
#ifndef TOOLS_RCX_SUPPORT_MACROS_H
#define TOOLS_RCX_SUPPORT_MACROS_H

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define COUNT_OF(array)    (sizeof(array) / sizeof((array)[0]))

#endif
