/* SPDX-License-Identifier: BSD-3-Clause */
/* Stock's `ib` component: rcx takes the place of its transports, and keeps those within reach. */
#ifndef RCX_ABI_STOCK_H
#define RCX_ABI_STOCK_H

#include "uct/abi/service.h"
#include "uct/abi/ucx.h"

/* Starts the titles of our tables of settings, by which a second copy of rcx knows the first. */
#define RCX_SETTINGS_TITLE "rcx ("

/* False where UCX has no rc_mlx5, as on a build without InfiniBand support, or has rcx already. */
bool rcx_stock_attach(void);

/* Stock's own, whether or not it has been replaced. NULL if this UCX lacks it. */
rcx_uct_transport_t *rcx_stock_transport(rcx_service_t service);

void rcx_stock_replace(rcx_service_t service, rcx_uct_transport_t *replacement);

/* Whether its table has a setting of this name, without a prefix, that is not deprecated. */
bool rcx_stock_has_setting(rcx_service_t service, const char *name);

/* Has `ucx_info` print another table than the one that the transport reads. */
void rcx_stock_list_settings(rcx_service_t service, rcx_uct_transport_t *replacement,
                             ucs_config_field_t *listing);

/* Whether it shuns a RoCE device when another has a longer route to the peer, as from 1.20.1. */
bool rcx_stock_wants_best_route(void);

/* Another of the component's transports, or NULL. */
rcx_uct_transport_t *rcx_stock_sibling(const char *name);

/* Gives ud_mlx5 small queues by default, if UCX_TLS has it only as rcx adds it, for wire-up. */
void rcx_stock_size_auxiliary_transport(void);

/* Looks up a function of libuct_ib, which rcx cannot link with: it is a module. */
void *rcx_stock_function(const char *name);

/* Opens stock's transport, with the user's settings, where rcx cannot run. */
ucs_status_t rcx_stock_open(rcx_service_t service, uct_md_h md, uct_worker_h worker,
                            const uct_iface_params_t *params, uct_iface_h *iface);

#endif
