/* SPDX-License-Identifier: BSD-3-Clause */
/* Which transports rcx is to provide. */
#ifndef RCX_CONFIG_WANTED_H
#define RCX_CONFIG_WANTED_H

#include "uct/abi/service.h"

#include <stdbool.h>

typedef struct {
    bool has[RCX_SERVICES];
} rcx_services_t;

/* By RCX_TRANSPORTS. It warns of a word that it does not know. */
rcx_services_t rcx_wanted_services(void);

#endif
