/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the variables of libucs and libuct. */
#include "uct/abi/ucx.h"

rcx_ucx_t rcx_ucx;

static void *need(rcx_library_t *scope, const char *name, const char **missing)
{
    void *symbol = dlsym(scope, name);

    if (symbol == NULL)
        *missing = name;
    return symbol;
}

const char *rcx_ucx_bind(rcx_library_t *libuct)
{
    rcx_library_t *ucs = rcx_library_scope(libuct, "ucs_mpool_grow");
    rcx_library_t *uct = rcx_library_scope(libuct, "uct_base_iface_t_init");
    const char *missing = rcx_tables_bind(ucs);

    rcx_ucx = (rcx_ucx_t){
        .options = need(ucs, "ucs_global_opts", &missing),
        .components = need(uct, "uct_components_list", &missing),
        .iface_table = need(uct, "uct_iface_config_table", &missing),
        .iface_class = need(uct, "uct_base_iface_t_class", &missing),
        .worker_class = need(uct, "uct_priv_worker_t_class", &missing),
        .ucs = ucs,
        .uct = uct,
        .pool_get = need(ucs, "ucs_mpool_get", &missing),
        .pool_put = need(ucs, "ucs_mpool_put", &missing),
    };
    return missing;
}
