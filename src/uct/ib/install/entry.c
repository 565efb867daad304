/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's entry point: binds librcx to one copy of UCX, unless that is not as it should be.
 */
#include "uct/abi/entry.h"

#include "uct/abi/imports.h"
#include "uct/abi/layout.h"
#include "uct/abi/stock.h"
#include "uct/ib/install/transports.h"

#include <stdio.h>

rcx_entry_point_t rcx_enter;

#define OBJECT(objection, ...) snprintf((objection)->text, sizeof((objection)->text), __VA_ARGS__)

static bool bind_ucx(const rcx_host_t *host, rcx_objection_t *objection)
{
    rcx_release_choose(host->minor);

    const char *missing = rcx_ucx_bind(host->libuct)
                              ?: rcx_import(rcx_ucx.ucs, rcx_ucs_imports)
                              ?: rcx_import(rcx_ucx.uct, rcx_uct_imports);
    if (missing != NULL) {
        OBJECT(objection, "lacks %s", missing);
        return false;
    }
    if (dlsym(host->libuct, "ucs_stats_node_alloc") != NULL) {
        OBJECT(objection, "was built with --enable-stats, which changes its layouts");
        return false;
    }

    const char *strange = rcx_find_strange_layout();
    if (strange != NULL)
        OBJECT(objection, "does not lay out its %s as that version does", strange);
    return strange == NULL;
}

/* They must be those that stock's memory domain uses, whatever else the process has loaded. */
static bool bind_verbs(rcx_objection_t *objection)
{
    const char *missing = rcx_import(rcx_stock_library(), rcx_verbs_imports);

    if (missing != NULL)
        OBJECT(objection, "uses an rdma-core without %s; rcx needs version 35 or later", missing);
    rcx_import_overrides(rcx_verbs_imports);
    return missing == NULL;
}

rcx_entry_outcome_t rcx_enter(const rcx_host_t *host, rcx_objection_t *objection)
{
    if (!bind_ucx(host, objection))
        return RCX_DECLINED;
    if (!host->has_loaded_modules)
        rcx_stock_open_module();

    rcx_stock_state_t stock = rcx_stock_find();
    if (stock == RCX_STOCK_REPLACED)
        return RCX_ENTERED;
    if (stock == RCX_STOCK_ABSENT) {
        OBJECT(objection, "has loaded no rc_mlx5 transport, so there is none to replace");
        ucs_diag("rcx: this UCX %s", objection->text);
        return RCX_FOUND_NO_STOCK;
    }
    if (!bind_verbs(objection))
        return RCX_DECLINED;
    OBJECT(objection, "has left no memory for rcx's settings");
    return rcx_transports_install() ? RCX_ENTERED : RCX_DECLINED;
}
