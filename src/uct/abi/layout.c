/* SPDX-License-Identifier: BSD-3-Clause */
/* Each check follows a pointer only once it knows that the pointer leads into a library. */
#include "uct/abi/layout.h"

#include "uct/abi/component.h"
#include "uct/abi/v2.h"

#include <string.h>

static bool is_text(const char *pointer, const char *expected)
{
    Dl_info object;

    return dladdr(pointer, &object) != 0 && strcmp(pointer, expected) == 0;
}

/* The table that every transport includes ends with these, so it shows the size of a field too. */
static bool fields_fit(void)
{
    static const struct {
        const char *name;
        size_t offset;
    } known[] = {
        {"MAX_SHORT", UCS_CONFIG_DEPRECATED_FIELD_OFFSET},
        {"MAX_BCOPY", UCS_CONFIG_DEPRECATED_FIELD_OFFSET},
        {"ALLOC", offsetof(rcx_uct_iface_config_t, methods)},
        {"FAILURE", offsetof(rcx_uct_iface_config_t, failure_level)},
        {"MAX_NUM_EPS", offsetof(rcx_uct_iface_config_t, max_num_eps)},
    };

    for (size_t i = 0; i < RCX_COUNT_OF(known); i++) {
        rcx_setting_t field = rcx_table_get(rcx_ucx.iface_table, i);

        if (!is_text(field.name, known[i].name) || field.offset != known[i].offset)
            return false;
    }
    return rcx_table_get(rcx_ucx.iface_table, RCX_COUNT_OF(known)).name == NULL;
}

/* Every libuct has `self`. */
static bool components_fit(void)
{
    rcx_uct_component_t *component = rcx_component_find("self");
    const rcx_uct_transport_t *transport =
        component != NULL ? rcx_component_transport(component, "self") : NULL;

    return transport != NULL && is_text(transport->settings.prefix, "SELF_");
}

const char *rcx_find_strange_layout(void)
{
    if (rcx_ucx.iface_class->size != sizeof(rcx_uct_iface_t))
        return "interfaces";
    if (rcx_ucx.worker_class->size !=
        rcx_release.layout.callback_queue + sizeof(rcx_worker_state_t))
        return "workers";
    if (!fields_fit())
        return "tables of settings";
    if (!components_fit())
        return "components";
    if (!rcx_v2_find_slots())
        return "private calls";
    return rcx_v2_estimates_fit() ? NULL : "performance estimates";
}
