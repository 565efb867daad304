/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is registered with a domain, and a peer's way to reach it. */
#ifndef TOOLS_RCX_SUPPORT_REGION_H
#define TOOLS_RCX_SUPPORT_REGION_H

#include "tools/rcx/support/domain.h"

#include <stdint.h>

/* What is sent to a peer, and what that makes of it. */
struct region_key {
    uint64_t address;
    uint8_t packed[56];
};

struct remote_region {
    uint64_t address;
    uct_rkey_t rkey;
};

struct region {
    uint8_t *bytes;
    size_t size;
    uct_mem_h memh;
    struct region_key key;
};

/* For memory that the caller owns. */
struct region region_register(const struct domain *domain, void *bytes, size_t size);
void region_deregister(const struct domain *domain, const struct region *region);

/* The same with zeroed host memory of the region's own. */
struct region region_create(const struct domain *domain, size_t size);
void region_destroy(const struct domain *domain, const struct region *region);

struct remote_region region_reach(const struct domain *domain, const struct region_key *key);

#endif
