/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is registered with a domain. */
#include "tools/rcx/support/region.h"

#include "tools/rcx/support/outcome.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

struct region region_register(const struct domain *domain, void *bytes, size_t size)
{
    struct region region = {.bytes = bytes, .size = size, .key.address = (uintptr_t)bytes};
    require(uct_md_mem_reg(domain->md, bytes, size, UCT_MD_MEM_ACCESS_ALL, &region.memh),
            "register memory");

    uct_md_attr_t attr;
    require(uct_md_query(domain->md, &attr), "query the memory domain");
    if (attr.rkey_packed_size > sizeof(region.key.packed)) {
        fail("a remote key of %zu bytes is longer than expected", attr.rkey_packed_size);
    }
    require(uct_md_mkey_pack(domain->md, region.memh, region.key.packed), "pack a remote key");
    return region;
}

void region_deregister(const struct domain *domain, const struct region *region)
{
    require(uct_md_mem_dereg(domain->md, region->memh), "deregister memory");
}

struct region region_create(const struct domain *domain, size_t size)
{
    void *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (bytes == MAP_FAILED) {
        fail("cannot allocate %zu bytes: %s", size, strerror(errno));
    }
    return region_register(domain, bytes, size);
}

void region_destroy(const struct domain *domain, const struct region *region)
{
    region_deregister(domain, region);
    munmap(region->bytes, region->size);
}

struct remote_region region_reach(const struct domain *domain, const struct region_key *key)
{
    return (struct remote_region){key->address, domain_unpack_key(domain, key->packed)};
}
