/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX's components and their memory domains, by name. */
#include "tools/rcx/support/component.h"

#include "tools/rcx/support/outcome.h"

#include <string.h>

uct_component_h component_find(const char *name)
{
    uct_component_h *components;
    unsigned count;
    require(uct_query_components(&components, &count), "list UCX's components");

    uct_component_h found = NULL;
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
        if (uct_component_query(components[i], &attr) == UCS_OK && strcmp(attr.name, name) == 0) {
            found = components[i];
        }
    }
    uct_release_component_list(components);
    return found;
}

struct domain_names component_list_domains(uct_component_h component)
{
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
    require(uct_component_query(component, &attr), "count the memory domains");
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attr.md_resources = allocate(attr.md_resource_count + 1, sizeof(*attr.md_resources));
    require(uct_component_query(component, &attr), "list the memory domains");
    return (struct domain_names){attr.md_resource_count, attr.md_resources};
}

bool component_open_domain(uct_component_h component, const char *name, uct_md_h *md)
{
    uct_md_config_t *config;
    require(uct_md_config_read(component, NULL, NULL, &config),
            "read the memory domain's settings");
    const ucs_status_t status = uct_md_open(component, name, config, md);
    uct_config_release(config);
    return status == UCS_OK;
}
