/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that make, change and report queue pairs. */
#ifndef SIM_DEVX_QP_H
#define SIM_DEVX_QP_H

#include "sim/devx/call.h"

enum prm_status devx_create_qp(struct firmware_call *call);
enum prm_status devx_modify_qp(struct firmware_call *call);
enum prm_status devx_query_qp(struct firmware_call *call);

#endif
