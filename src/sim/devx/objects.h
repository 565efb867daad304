/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that make keys, completion queues and receive queues. */
#ifndef SIM_DEVX_OBJECTS_H
#define SIM_DEVX_OBJECTS_H

#include "sim/devx/call.h"

enum prm_status devx_create_mkey(struct firmware_call *call);
enum prm_status devx_create_cq(struct firmware_call *call);
enum prm_status devx_query_cq(struct firmware_call *call);
enum prm_status devx_create_rmp(struct firmware_call *call);
enum prm_status devx_create_xrq(struct firmware_call *call);

#endif
