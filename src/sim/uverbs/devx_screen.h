/* SPDX-License-Identifier: BSD-3-Clause */
/* Which firmware commands the kernel lets through, by which method and for whom. */
#ifndef SIM_UVERBS_DEVX_SCREEN_H
#define SIM_UVERBS_DEVX_SCREEN_H

#include <stdbool.h>
#include <stdint.h>

enum devx_usage {
    USE_GENERAL,
    USE_CREATE,
    USE_MODIFY,
    USE_QUERY,
};

/* Returns 0 or EINVAL. `has_devx` tells whether the context was opened for DEVX. */
int devx_screen(const uint8_t *command, enum devx_usage usage, bool has_devx);

#endif
