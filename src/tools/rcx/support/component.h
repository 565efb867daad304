/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UCX's components and their memory domains, by name. Opening only those that are needed keeps the
 * commands off the machine's TCP interfaces.
 */
#ifndef TOOLS_RCX_SUPPORT_COMPONENT_H
#define TOOLS_RCX_SUPPORT_COMPONENT_H

#include <stdbool.h>
#include <uct/api/uct.h>

struct domain_names {
    unsigned count;
    uct_md_resource_desc_t *items; /* for the caller to free */
};

/* Has UCX load its modules. NULL if there is no such component. */
uct_component_h component_find(const char *name);

struct domain_names component_list_domains(uct_component_h component);
bool component_open_domain(uct_component_h component, const char *name, uct_md_h *md);

#endif
