/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Adds the auxiliary transport to UCX_TLS where rcx is a plugin. UCX opens this module with libucs,
 * before UCP reads its settings; it opens the transport's module too late for that.
 */
#include "uct/abi/auxiliary.h"
#include "uct/abi/compiler.h"
#include "uct/abi/mode.h"
#include "uct/abi/release.h"
#include "uct/abi/table.h"

#include <stdlib.h>
#include <string.h>

RCX_EXPORT ucs_status_t ucs_module_global_init(void);

/*
 * Only the parser sees a TLS line in ucx.conf. libucp, which tells the version, must not be opened
 * yet; but any UCX that has plugins is new, and its first table shows whether it is too new.
 */
static char *read_tls_from_files(rcx_library_t *libucs)
{
    ucs_list_link_t *tables = dlsym(libucs, "ucs_config_global_list");
    Dl_info object;

    rcx_release_choose(RCX_NEWEST_UCX);
    if (tables == NULL || ucs_list_is_empty(tables) || rcx_tables_bind(libucs) != NULL)
        return NULL;

    const rcx_table_t *first = rcx_container_of(tables->next, rcx_settings_entry_t, list)->table;
    const char *second_name = rcx_table_get(first, 1).name;
    if (dladdr(second_name, &object) == 0 || strncmp(second_name, "LOG_", strlen("LOG_")) != 0)
        return NULL;
    return rcx_table_read_text("TLS", "all");
}

ucs_status_t ucs_module_global_init(void)
{
    rcx_library_t *libucs =
        rcx_mode() != RCX_MODE_OFF ? rcx_library_holding(__builtin_return_address(0)) : NULL;

    if (libucs == NULL)
        return UCS_OK;

    const char *variable = getenv("UCX_TLS");
    char *tls = variable != NULL ? strdup(variable)
                                 : read_tls_from_files(rcx_library_scope(libucs, "ucs_mpool_grow"));
    char *longer = tls != NULL ? rcx_with_auxiliary_transport(tls) : NULL;
    if (longer != NULL)
        setenv("UCX_TLS", longer, 1);
    rcx_introduce_xrc_to_open_mpi(tls);
    free(longer);
    free(tls);
    dlclose(libucs);
    return UCS_OK;
}
