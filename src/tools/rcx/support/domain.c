/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX's memory domain for one adapter port. */
#include "tools/rcx/support/domain.h"

#include "tools/rcx/support/component.h"
#include "tools/rcx/support/outcome.h"

#include <stdlib.h>
#include <string.h>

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
    domain->component = component_find("ib");
    if (domain->component == NULL) {
        return false;
    }

    struct domain_names adapters = component_list_domains(domain->component);
    bool found = false;
    for (unsigned i = 0; i < adapters.count && !found; i++) {
        const char *adapter = adapters.items[i].md_name;
        if ((*wanted == '\0' || device_fits(wanted, adapter)) &&
            component_open_domain(domain->component, adapter, &domain->md)) {
            found = find_port(domain, uct_name, wanted);
            if (!found) {
                uct_md_close(domain->md);
            }
        }
    }
    free(adapters.items);
    return found;
}

void domain_close(struct domain *domain)
{
    uct_md_close(domain->md);
}

struct device_name domain_choose_device(const char *wanted)
{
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

uct_rkey_t domain_unpack_key(const struct domain *domain, const void *packed)
{
    uct_rkey_bundle_t bundle;
    require(uct_rkey_unpack(domain->component, packed, &bundle), "unpack a remote key");
    return bundle.rkey;
}
