/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX's memory domain for one adapter port, and memory registered with it. */
#include "tools/rcx/support/domain.h"

#include "tools/rcx/support/outcome.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>

/* Opening no other component keeps the commands off the machine's TCP interfaces. */
static uct_component_h find_ib_component(void)
{
    uct_component_h *components;
    unsigned count;
    require(uct_query_components(&components, &count), "list UCX's components");

    uct_component_h found = NULL;
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
        if (uct_component_query(components[i], &attr) == UCS_OK && strcmp(attr.name, "ib") == 0) {
            found = components[i];
        }
    }
    uct_release_component_list(components);
    return found;
}

static bool device_fits(const char *device, const char *wanted)
{
    const size_t length = strlen(wanted);
    return length == 0 || (strncmp(device, wanted, length) == 0 &&
                           (device[length] == '\0' || device[length] == ':'));
}

static bool find_port(struct domain *domain, const char *uct_name, const char *wanted)
{
    uct_tl_resource_desc_t *resources;
    unsigned count;
    require(uct_md_query_tl_resources(domain->md, &resources, &count), "list the transports");

    bool found = false;
    for (unsigned i = 0; i < count && !found; i++) {
        found = strcmp(resources[i].tl_name, uct_name) == 0 &&
                device_fits(resources[i].dev_name, wanted);
        memcpy(domain->device.text, resources[i].dev_name, sizeof(domain->device.text));
    }
    uct_release_tl_resource_list(resources);
    return found;
}

bool domain_open(struct domain *domain, const char *uct_name, const char *wanted)
{
    domain->component = find_ib_component();
    if (domain->component == NULL) {
        return false;
    }

    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
    require(uct_component_query(domain->component, &attr), "count the adapters");
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attr.md_resources = allocate(attr.md_resource_count + 1, sizeof(*attr.md_resources));
    require(uct_component_query(domain->component, &attr), "list the adapters");

    uct_md_config_t *config;
    require(uct_md_config_read(domain->component, NULL, NULL, &config),
            "read the UCX_IB_ settings");
    bool found = false;
    for (unsigned i = 0; i < attr.md_resource_count && !found; i++) {
        const char *adapter = attr.md_resources[i].md_name;
        if ((*wanted == '\0' || device_fits(wanted, adapter)) &&
            uct_md_open(domain->component, adapter, config, &domain->md) == UCS_OK) {
            found = find_port(domain, uct_name, wanted);
            if (!found) {
                uct_md_close(domain->md);
            }
        }
    }
    uct_config_release(config);
    free(attr.md_resources);
    return found;
}

void domain_close(struct domain *domain)
{
    uct_md_close(domain->md);
}

bool ucx_is_as_built(void)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    return major == UCT_VERNO_MAJOR && minor == UCT_VERNO_MINOR;
}

struct device_name domain_choose_device(const char *wanted)
{
    if (!ucx_is_as_built()) {
        fail("this is UCX %s, but rcx was built for %d.%d", ucp_get_version_string(),
             UCT_VERNO_MAJOR, UCT_VERNO_MINOR);
    }
    struct domain domain;
    if (!domain_open(&domain, "rc_mlx5", wanted)) {
        if (*wanted != '\0') {
            fail("'%s' is no active mlx5 port; 'rcx doctor' lists the ports", wanted);
        }
        fail("UCX finds no active mlx5 port; 'rcx doctor' says why. To use a simulated adapter, "
             "put 'mlx5sim run --' before the command");
    }
    domain_close(&domain);
    return domain.device;
}

struct region region_create(const struct domain *domain, size_t size)
{
    struct region region = {.size = size};
    region.bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (region.bytes == MAP_FAILED) {
        fail("cannot allocate %zu bytes: %s", size, strerror(errno));
    }
    require(uct_md_mem_reg(domain->md, region.bytes, size, UCT_MD_MEM_ACCESS_ALL, &region.memh),
            "register memory");

    uct_md_attr_t attr;
    require(uct_md_query(domain->md, &attr), "query the memory domain");
    if (attr.rkey_packed_size > sizeof(region.key.packed)) {
        fail("a remote key of %zu bytes is longer than expected", attr.rkey_packed_size);
    }
    region.key.address = (uintptr_t)region.bytes;
    require(uct_md_mkey_pack(domain->md, region.memh, region.key.packed), "pack a remote key");
    return region;
}

void region_destroy(const struct domain *domain, struct region *region)
{
    require(uct_md_mem_dereg(domain->md, region->memh), "deregister memory");
    munmap(region->bytes, region->size);
}

uct_rkey_t region_key_unpack(const struct domain *domain, const struct region_key *key)
{
    uct_rkey_bundle_t bundle;
    require(uct_rkey_unpack(domain->component, key->packed, &bundle), "unpack a remote key");
    return bundle.rkey;
}
