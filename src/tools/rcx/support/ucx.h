/* SPDX-License-Identifier: BSD-3-Clause */
/* The UCX that a command works on. The commands link with none. */
#ifndef TOOLS_RCX_SUPPORT_UCX_H
#define TOOLS_RCX_SUPPORT_UCX_H

#include "uct/abi/callbacks.h"
#include "uct/abi/library.h"

#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

/* Names an installation, its folder of libraries, or one of those. --ucx sets it. */
#define UCX_VARIABLE "RCX_UCX"

/*
 * Loads that UCX, or without it the one that the dynamic loader finds. Returns why it cannot be
 * used, or NULL. The second fails instead.
 */
const char *ucx_try_load(void);
void ucx_load(void);

/* Of its libuct, as it was loaded. */
rcx_path_name_t ucx_library(void);

/* Loads the libibverbs and libmlx5 that this UCX uses, or else the system's. False without any. */
bool ucx_load_verbs(void);

/* Asks for no newer interface than the oldest UCX has, which would warn. */
static inline ucs_status_t ucx_start_ucp(const ucp_params_t *params, const ucp_config_t *config,
                                         ucp_context_h *context)
{
    return ucp_init_version(1, RCX_OLDEST_UCX, params, config, context);
}

/* In place of uct_worker_progress, which knows only the version of its header. */
static inline __attribute__((always_inline)) unsigned ucx_progress(uct_worker_h worker)
{
    return rcx_run_callbacks(&worker->progress_q);
}

#endif
