/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands for DC targets. */
#ifndef SIM_DEVX_DCT_H
#define SIM_DEVX_DCT_H

#include "sim/devx/call.h"

enum prm_status devx_create_dct(struct firmware_call *call);
enum prm_status devx_query_dct(struct firmware_call *call);
enum prm_status devx_arm_dct(struct firmware_call *call);
enum prm_status devx_set_xrq_dc_params(struct firmware_call *call);

#endif
