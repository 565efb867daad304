/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that report the adapter's capabilities. */
#ifndef SIM_DEVX_QUERY_H
#define SIM_DEVX_QUERY_H

#include "sim/devx/call.h"

enum prm_status devx_query_capabilities(struct firmware_call *call);
enum prm_status devx_query_vport(struct firmware_call *call);
enum prm_status devx_query_lag(struct firmware_call *call);

#endif
