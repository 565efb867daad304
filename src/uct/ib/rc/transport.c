/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx as a transport of UCX's `ib` component. */
#include "uct/abi/stock.h"
#include "uct/ib/config/listing.h"
#include "uct/ib/config/lost_ports.h"
#include "uct/ib/iface/open.h"
#include "uct/ib/rc/iface.h"

/* Which ports are up, and pass the domain's filters, is the memory domain's knowledge. */
static ucs_status_t list_devices(uct_md_h md, rcx_uct_device_t **devices, unsigned *count)
{
    ucs_status_t status = rcx_stock_transport()->list_devices(md, devices, count);
    rcx_md_t view;

    if ((status != UCS_OK || *count == 0) && rcx_md_is_mlx5(md, &view))
        rcx_explain_lost_ports(&view);
    return status;
}

static ucs_status_t open_iface(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                               const uct_iface_config_t *config, uct_iface_h *opened)
{
    return rcx_iface_open(&rcx_rc_transport, md, worker, params, config, opened);
}

static rcx_uct_transport_t transport = {
    .name = RCX_TRANSPORT_NAME,
    .list_devices = list_devices,
    .open = open_iface,
    .settings = {.name = RCX_SETTINGS_TITLE,
                 .prefix = "RC_MLX5_",
                 .table = rcx_settings_table,
                 .size = sizeof(rcx_config_t)},
};

/* The library's entry point. The loader calls it once it knows that the UCX version is right. */
void rcx_transport_install(void);

void rcx_transport_install(void)
{
    if (!rcx_stock_replace(&transport))
        return;
    rcx_stock_list_settings(&transport, rcx_make_listing());
    rcx_stock_size_auxiliary_transport();
    rcx_wireup_watch_install(rcx_report_wireup_failure);
}
