/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that make keys, completion queues and receive queues. */
#ifndef SIM_DEVX_OBJECTS_H
#define SIM_DEVX_OBJECTS_H

#include "sim/devx/call.h"

/* The entries for which the key of this command needs room. */
size_t devx_mkey_capacity(const uint8_t *in, size_t in_size);

enum prm_status devx_create_mkey(struct firmware_call *call);
enum prm_status devx_create_cq(struct firmware_call *call);
enum prm_status devx_query_cq(struct firmware_call *call);
enum prm_status devx_create_rmp(struct firmware_call *call);
enum prm_status devx_create_xrq(struct firmware_call *call);

#endif
