/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens stock's transport where rcx cannot run. */
#ifndef RCX_CONFIG_FALLBACK_H
#define RCX_CONFIG_FALLBACK_H

#include "uct/ib/config/settings.h"

/* With the user's settings, and with those that the program has changed in `config`. */
ucs_status_t rcx_open_stock(rcx_service_t service, uct_md_h md, uct_worker_h worker,
                            const uct_iface_params_t *params, const rcx_config_t *config,
                            uct_iface_h *iface);

#endif
