/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx's transports as those of UCX's `ib` component. */
#include "uct/ib/install/transports.h"

#include "uct/abi/stock.h"
#include "uct/ib/config/listing.h"
#include "uct/ib/config/lost_ports.h"
#include "uct/ib/config/wanted.h"
#include "uct/ib/dc/iface.h"
#include "uct/ib/iface/open.h"
#include "uct/ib/rc/iface.h"
#include "uct/ib/xrc/iface.h"

/* Which ports are up, and pass the domain's filters, is the memory domain's knowledge. */
static ucs_status_t list_rc_devices(uct_md_h md, rcx_uct_device_t **devices, unsigned *count)
{
    ucs_status_t status = rcx_stock_transport(RCX_SERVICE_RC)->list_devices(md, devices, count);
    rcx_md_t view;

    if ((status != UCS_OK || *count == 0) && rcx_md_is_mlx5(md, &view))
        rcx_explain_lost_ports(&view);
    return status;
}

static ucs_status_t list_dc_devices(uct_md_h md, rcx_uct_device_t **devices, unsigned *count)
{
    return rcx_stock_transport(RCX_SERVICE_DC)->list_devices(md, devices, count);
}

static ucs_status_t list_xrc_devices(uct_md_h md, rcx_uct_device_t **devices, unsigned *count)
{
    struct ibv_device_attr device;
    rcx_md_t view;

    if (!rcx_md_is_mlx5(md, &view) || ibv_query_device(view.pd->context, &device) != 0 ||
        !(device.device_cap_flags & IBV_DEVICE_XRC))
        return UCS_ERR_NO_DEVICE;
    return rcx_stock_transport(RCX_SERVICE_RC)->list_devices(md, devices, count);
}

static ucs_status_t open_rc(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                            const uct_iface_config_t *config, uct_iface_h *opened)
{
    return rcx_iface_open(&rcx_rc_transport, md, worker, params, config, opened);
}

static ucs_status_t open_dc(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                            const uct_iface_config_t *config, uct_iface_h *opened)
{
    return rcx_iface_open(&rcx_dc_transport, md, worker, params, config, opened);
}

static ucs_status_t open_xrc(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                             const uct_iface_config_t *config, uct_iface_h *opened)
{
    return rcx_iface_open(&rcx_xrc_transport, md, worker, params, config, opened);
}

static rcx_uct_transport_t transports[RCX_SERVICES] = {
    [RCX_SERVICE_RC] = {"rc_mlx5", list_rc_devices, open_rc,
                        .settings.name = RCX_SETTINGS_TITLE "rc_mlx5) transport"},
    [RCX_SERVICE_DC] = {"dc_mlx5", list_dc_devices, open_dc,
                        .settings.name = RCX_SETTINGS_TITLE "dc_mlx5) transport"},
    [RCX_SERVICE_XRC] = {"xrc_mlx5", list_xrc_devices, open_xrc,
                         .settings.name = RCX_SETTINGS_TITLE "xrc_mlx5) transport"},
};

bool rcx_transports_install(void)
{
    rcx_services_t wanted = rcx_wanted_services();
    rcx_table_t *listings[RCX_SERVICES];

    for (rcx_service_t service = 0; service < RCX_SERVICES; service++) {
        rcx_settings_entry_t *settings = &transports[service].settings;

        wanted.has[service] &= rcx_stock_transport(service) != NULL || service == RCX_SERVICE_XRC;
        if (!wanted.has[service])
            continue;
        settings->prefix = rcx_service_prefix(service);
        settings->size = sizeof(rcx_config_t);
        settings->table = rcx_make_table(service, RCX_TABLE_FOR_READING);
        listings[service] = rcx_make_table(service, RCX_TABLE_FOR_LISTING);
        if (settings->table == NULL || listings[service] == NULL)
            return false;
    }

    rcx_stock_attach();
    for (rcx_service_t service = 0; service < RCX_SERVICES; service++) {
        if (!wanted.has[service])
            continue;
        if (rcx_stock_transport(service) != NULL)
            rcx_stock_replace(service, &transports[service]);
        else
            rcx_stock_add(&transports[service]);
        rcx_stock_list_settings(service, &transports[service], listings[service]);
    }
    rcx_stock_size_auxiliary_transport();
    rcx_wireup_watch_install(rcx_report_wireup_failure);
    return true;
}
