/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in front of the calls that open and close stock's UD interfaces. */
#include "uct/abi/wireup_watch.h"

#include "uct/abi/stock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    rcx_wireup_iface_t iface;
    uct_iface_close_func_t stock_close;
} watched_t;

typedef typeof(((rcx_uct_transport_t *)NULL)->open) open_t;

static rcx_on_wireup_failure_t *tell;
static open_t stock_open_ud_mlx5, stock_open_ud_verbs;

static ucs_status_t on_error(void *arg, uct_ep_h ep, ucs_status_t status)
{
    const watched_t *watched = arg;

    return tell(&watched->iface, ep, status);
}

static void close_watched(uct_iface_h iface)
{
    watched_t *watched = ((rcx_uct_iface_t *)iface)->on_error_arg;

    watched->stock_close(iface);
    free(watched);
}

static ucs_status_t watch(ucs_status_t status, const uct_iface_params_t *params,
                          const uct_iface_h *opened)
{
    if (status != UCS_OK)
        return status;

    rcx_uct_iface_t *iface = (rcx_uct_iface_t *)*opened;
    watched_t *watched = iface->on_error != NULL ? malloc(sizeof(*watched)) : NULL;
    if (watched == NULL)
        return UCS_OK;

    *watched = (watched_t){
        .iface = {.worker = iface->worker, .handler = {iface->on_error, iface->on_error_arg}},
        .stock_close = iface->public_part.ops.iface_close,
    };
    snprintf(watched->iface.port_name, UCT_DEVICE_NAME_MAX, "%s", params->mode.device.dev_name);
    iface->on_error = on_error;
    iface->on_error_arg = watched;
    iface->public_part.ops.iface_close = close_watched;
    return UCS_OK;
}

static ucs_status_t open_ud_mlx5(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                                 const uct_iface_config_t *config, uct_iface_h *opened)
{
    return watch(stock_open_ud_mlx5(md, worker, params, config, opened), params, opened);
}

static ucs_status_t open_ud_verbs(uct_md_h md, uct_worker_h worker,
                                  const uct_iface_params_t *params,
                                  const uct_iface_config_t *config, uct_iface_h *opened)
{
    return watch(stock_open_ud_verbs(md, worker, params, config, opened), params, opened);
}

/* Returns the call that was replaced. */
static open_t replace_open(const char *name, open_t replacement)
{
    rcx_uct_transport_t *transport = rcx_stock_sibling(name);

    if (transport == NULL)
        return NULL;

    open_t stock_open = transport->open;
    transport->open = replacement;
    return stock_open;
}

void rcx_wireup_watch_install(rcx_on_wireup_failure_t *on_failure)
{
    tell = on_failure;
    stock_open_ud_mlx5 = replace_open("ud_mlx5", open_ud_mlx5);
    stock_open_ud_verbs = replace_open("ud_verbs", open_ud_verbs);
}
