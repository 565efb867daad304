/* SPDX-License-Identifier: BSD-3-Clause */
/* Stock's `ib` component: rcx takes the place of its transports, and keeps those within reach. */
#ifndef RCX_ABI_STOCK_H
#define RCX_ABI_STOCK_H

#include "uct/abi/service.h"
#include "uct/abi/ucx.h"

typedef enum {
    RCX_STOCK_FOUND,
    RCX_STOCK_ABSENT,  /* UCX has no rc_mlx5, as on a build without InfiniBand support */
    RCX_STOCK_REPLACED /* by another copy of rcx */
} rcx_stock_state_t;

/* For a plugin, which UCX opens before its own modules. */
void rcx_stock_open_module(void);

/* The rest need RCX_STOCK_FOUND. Nothing is changed before rcx_stock_attach. */
rcx_stock_state_t rcx_stock_find(void);
rcx_library_t *rcx_stock_library(void);
void rcx_stock_attach(void);

/* Stock's own, whether or not it has been replaced. NULL if this UCX lacks it. */
rcx_uct_transport_t *rcx_stock_transport(rcx_service_t service);

void rcx_stock_replace(rcx_service_t service, rcx_uct_transport_t *replacement);
/* For a transport that stock lacks. */
void rcx_stock_add(rcx_uct_transport_t *addition);

/* Whether its table, or else RC's, has a setting of this name that is not deprecated. */
bool rcx_stock_has_setting(rcx_service_t service, const char *name);

/* Has `ucx_info` print another table than the one that the transport reads. */
void rcx_stock_list_settings(rcx_service_t service, rcx_uct_transport_t *replacement,
                             rcx_table_t *listing);

/* Whether it shuns a RoCE device when another has a longer route to the peer, as from 1.20.1. */
bool rcx_stock_wants_best_route(void);

/* Another of the component's transports, or NULL. */
rcx_uct_transport_t *rcx_stock_sibling(const char *name);

/* Gives ud_mlx5 small queues by default, if UCX_TLS has it only as rcx adds it, for wire-up. */
void rcx_stock_size_auxiliary_transport(void);

/* Looks up a function of libuct_ib or its verbs, which not every version need have. */
void *rcx_stock_function(const char *name);

#endif
