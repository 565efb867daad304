/* SPDX-License-Identifier: BSD-3-Clause */
/* Walks those lists by the offsets of this version. */
#include "uct/abi/component.h"

#include <string.h>

/* Its calls and two entries of settings come first; its own link follows the list. */
static size_t transports_in_component(void)
{
    return sizeof(rcx_uct_component_t) + rcx_release.layout.component_calls +
           2 * rcx_release.layout.settings_entry;
}

static size_t link_in_transport(void)
{
    return offsetof(rcx_uct_transport_t, settings) + rcx_release.layout.settings_entry;
}

/* Both kinds of element start with their name. */
static void *find(ucs_list_link_t *head, size_t link_offset, const char *name)
{
    for (ucs_list_link_t *link = head->next; link != head; link = link->next) {
        char *element = (char *)link - link_offset;

        if (strcmp(element, name) == 0)
            return element;
    }
    return NULL;
}

rcx_uct_component_t *rcx_component_find(const char *name)
{
    return find(rcx_ucx.components, transports_in_component() + sizeof(ucs_list_link_t), name);
}

rcx_uct_transport_t *rcx_component_transport(rcx_uct_component_t *component, const char *name)
{
    return find((ucs_list_link_t *)((char *)component + transports_in_component()),
                link_in_transport(), name);
}

ucs_list_link_t *rcx_transport_link(rcx_uct_transport_t *transport)
{
    return (ucs_list_link_t *)((char *)transport + link_in_transport());
}
