/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands, as DEVX passes them through. */
#ifndef SIM_UVERBS_DEVX_H
#define SIM_UVERBS_DEVX_H

#include "sim/uverbs/context.h"
#include "sim/uverbs/prm.h"

#define MAX_FIRMWARE_REPLY 0x1010
#define FIRST_EQN          0x10

struct firmware_call {
    struct context *context;
    struct object *object; /* that it acts on, or has made */
    const uint8_t *in;
    size_t in_size;
    uint8_t *out; /* zeroed, and of the greatest size */
};

enum prm_status devx_query_capabilities(struct firmware_call *call);
enum prm_status devx_query_vport(struct firmware_call *call);

enum prm_status devx_create_mkey(struct firmware_call *call);
enum prm_status devx_create_cq(struct firmware_call *call);
enum prm_status devx_query_cq(struct firmware_call *call);
enum prm_status devx_create_rmp(struct firmware_call *call);
enum prm_status devx_create_xrq(struct firmware_call *call);

enum prm_status devx_create_qp(struct firmware_call *call);
enum prm_status devx_modify_qp(struct firmware_call *call);
enum prm_status devx_query_qp(struct firmware_call *call);

/* A range of registered memory, as a command names it. */
struct umem_range {
    uint32_t id;
    uint64_t offset;
    uint64_t length;
};

/* These keep the memory for the new object. NULL if the range is not wholly in it. */
uint8_t *devx_use_ring(struct firmware_call *call, struct umem_range range);
uint8_t *devx_use_record(struct firmware_call *call, uint32_t id, uint64_t offset);

enum prm_status devx_status(int error);

#endif
