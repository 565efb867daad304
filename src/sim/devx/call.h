/* SPDX-License-Identifier: BSD-3-Clause */
/* One command to the firmware, and what it may ask of the kernel. */
#ifndef SIM_DEVX_CALL_H
#define SIM_DEVX_CALL_H

#include "sim/devx/prm.h"
#include "sim/nic/qp.h"
#include "sim/nic/uar.h"

#define MAX_FIRMWARE_REPLY 0x1010
#define FIRST_EQN          0x10

/* Registered memory, or a range of device memory. */
struct span {
    uint64_t start;
    uint64_t length;
    bool is_writable;
    bool has_any_page_size; /* the program left it to the kernel */
};

struct firmware_call;

/* Each finds an object of the caller's, and keeps it as long as the new one; or gives NULL. */
struct object_finder {
    bool (*pd)(struct firmware_call *call, uint32_t number);
    const struct span *(*umem)(struct firmware_call *call, uint32_t number);
    struct uar *(*uar)(struct firmware_call *call, uint32_t number);
    struct cq *(*cq)(struct firmware_call *call, uint32_t number);
    struct rq *(*srq)(struct firmware_call *call, uint32_t number);
};

struct firmware_call {
    const uint8_t *in;
    size_t in_size;
    uint8_t *out; /* zeroed, and of the greatest size */
    uint8_t device;
    const struct object_finder *use;
    /* What it acts on. A command that creates gets it zeroed, and the kernel then starts it. */
    union {
        void *body;
        struct mkey *mkey;
        struct cq *cq;
        struct rq *rq;
        struct qp *qp;
    };
};

/* A range of registered memory, as a command names it. */
struct umem_range {
    uint32_t id;
    uint64_t offset;
    uint64_t length;
    bool is_written; /* by the adapter */
};

/* These keep the memory for the new object. NULL if the range is not wholly in it. */
uint8_t *devx_use_ring(struct firmware_call *call, struct umem_range range);
uint8_t *devx_use_dbrec(struct firmware_call *call, uint32_t id, uint64_t offset);

enum prm_status devx_status(int error);

#endif
