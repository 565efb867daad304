/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx as a transport of UCX's `ib` component. */
#include "uct/abi/stock.h"
#include "uct/ib/base/gid.h"
#include "uct/ib/rc/iface.h"

/* Stock leaves out a port whose UCX_IB_GID_INDEX names no GID, and says nothing. */
static void explain_missing_ports(uct_md_h md)
{
    rcx_md_t view;
    rcx_fault_t fault;

    if (rcx_md_is_mlx5(md, &view) && view.settings.gid_index != RCX_GID_INDEX_AUTO &&
        rcx_check_gid_index(view.pd->context, 1, view.settings.gid_index, &fault) ==
            UCS_ERR_INVALID_PARAM)
        ucs_error("rcx: %s:1 cannot be used: %s", ibv_get_device_name(view.pd->context->device),
                  fault.text);
}

/* Which ports are up, and pass the domain's filters, is the memory domain's knowledge. */
static ucs_status_t list_devices(uct_md_h md, rcx_uct_device_t **devices, unsigned *count)
{
    ucs_status_t status = rcx_stock_transport()->list_devices(md, devices, count);

    if (status != UCS_OK || *count == 0)
        explain_missing_ports(md);
    return status;
}

static rcx_uct_transport_t transport = {
    .name = RCX_TRANSPORT_NAME,
    .list_devices = list_devices,
    .open = rcx_iface_open,
    .settings = {.name = RCX_SETTINGS_TITLE,
                 .prefix = "RC_MLX5_",
                 .table = rcx_settings_table,
                 .size = sizeof(rcx_settings_t)},
};

/* The library's entry point. The loader calls it once it knows that the UCX version is right. */
void rcx_transport_install(void);

void rcx_transport_install(void)
{
    if (rcx_stock_replace(&transport))
        rcx_wireup_watch_install(rcx_report_wireup_failure);
}
