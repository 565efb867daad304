/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of a transport as tables of libucs. */
#ifndef RCX_CONFIG_LISTING_H
#define RCX_CONFIG_LISTING_H

#include "uct/abi/service.h"
#include "uct/abi/table.h"

typedef enum {
    RCX_TABLE_FOR_READING,
    /* Hides what this version of stock lacks, so that stock can read what `ucx_info -c` prints. */
    RCX_TABLE_FOR_LISTING
} rcx_table_use_t;

/* Once for each use. It lasts as long as the process. NULL without memory. */
rcx_table_t *rcx_make_table(rcx_service_t service, rcx_table_use_t use);

#endif
