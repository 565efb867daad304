/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The two ways into a process: as a preloaded library that stands in front of two public UCX calls,
 * and as a module that UCX 1.22 opens from UCX_PLUGIN_PATH. It links with no UCX library, so a
 * process without UCX is untouched.
 */
#include "uct/abi/auxiliary.h"
#include "uct/abi/compiler.h"
#include "uct/abi/loader/libraries.h"
#include "uct/abi/loader/load.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

#define FROM(stem, function) ((typeof(function) *)next_definition(stem, #function))

static void *next_definition(const char *stem, const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);

    return function != NULL ? function : rcx_library_symbol(stem, name);
}

RCX_EXPORT ucs_status_t uct_query_components(uct_component_h **components_p,
                                             unsigned *num_components_p)
{
    typeof(uct_query_components) *query = FROM("libuct", uct_query_components);

    if (query == NULL)
        return UCS_ERR_NO_ELEM;

    ucs_status_t status = query(components_p, num_components_p);
    if (status == UCS_OK)
        rcx_load();
    return status;
}

static bool load_before_ucp(void)
{
    uct_component_h *components;
    unsigned count;

    if (uct_query_components(&components, &count) != UCS_OK)
        return false;
    FROM("libuct", uct_release_component_list)(components);
    return rcx_load();
}

/* Printing is the one public way to read TLS, wherever it was set: variable, file or program. */
static void add_auxiliary_transport(ucp_config_t *config)
{
    static const char key[] = "UCX_TLS=";
    char *listing = NULL;
    size_t length;
    FILE *stream = open_memstream(&listing, &length);

    if (stream == NULL)
        return;
    FROM("libucp", ucp_config_print)(config, stream, "", UCS_CONFIG_PRINT_CONFIG);
    fclose(stream);

    for (char *rest = listing, *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;

        char *tls = rcx_with_auxiliary_transport(line + strlen(key));
        if (tls != NULL)
            FROM("libucp", ucp_config_modify)(config, "TLS", tls);
        free(tls);
        break;
    }
    free(listing);
}

RCX_EXPORT ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                                         const ucp_params_t *params, const ucp_config_t *config,
                                         ucp_context_h *context_p)
{
    typeof(ucp_init_version) *init = FROM("libucp", ucp_init_version);
    ucp_config_t *own_config = NULL;
    ucs_status_t status;

    if (init == NULL)
        return UCS_ERR_NO_ELEM;

    if (load_before_ucp()) {
        if (config == NULL) {
            status = FROM("libucp", ucp_config_read)(NULL, NULL, &own_config);
            if (status != UCS_OK)
                return status;
            config = own_config;
        }
        add_auxiliary_transport((ucp_config_t *)config);
    }

    status = init(api_major_version, api_minor_version, params, config, context_p);
    if (own_config != NULL)
        FROM("libucp", ucp_config_release)(own_config);
    return status;
}

/* A preloaded library starts before libuct does, and must wait for the calls above. */
static bool preloaded(void)
{
    const char *preloads = getenv("LD_PRELOAD");

    return preloads != NULL && strstr(preloads, "libuct_rcx") != NULL;
}

/* UCX opens plugins before `ib`, and asking it for its components from here would deadlock. */
__attribute__((constructor)) static void start_as_plugin(void)
{
    if (preloaded())
        return;

    void *in_libuct = rcx_library_symbol("libuct", "uct_iface_open");
    if (in_libuct != NULL && rcx_library_open_beside(in_libuct, "ucx/libuct_ib.so.0") != NULL)
        rcx_load();
}
