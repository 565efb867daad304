/* SPDX-License-Identifier: BSD-3-Clause */
/* What the handlers of commands and methods have in common. */
#ifndef SIM_UVERBS_COMMAND_H
#define SIM_UVERBS_COMMAND_H

#include "sim/uverbs/attribute.h"
#include "sim/uverbs/context.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define MAX_COMMAND_PART 512

/* A handler's own copies: inputs padded with zeros, outputs zeroed. */
struct command {
    struct context *context;
    const void *request;
    const void *driver_request;
    void *response;
    void *driver_response;
    size_t request_size, driver_request_size;
    size_t response_size; /* as much as the caller will take */
    size_t driver_response_size;
};

/* Handlers run under the lock, and return 0 or an errno. */
struct command_spec {
    uint32_t id;
    int (*run)(const struct command *command);
    size_t request_size;  /* the least */
    size_t response_size; /* likewise; 0 if there is none */
    bool skips_admission; /* it tears down, or calls command_admit once it knows that it does not */
};

struct method_spec {
    uint16_t object;
    uint16_t id;
    int (*run)(struct method *method);
    uint8_t core_attributes; /* how many it knows in each namespace */
    uint8_t driver_attributes;
    bool skips_admission;
};

/* Each table ends with an entry that has no handler. */
extern const struct command_spec device_commands[], region_commands[], cq_commands[],
    srq_commands[], qp_commands[], port_commands[], qp_state_commands[], ah_commands[],
    xrc_commands[];
extern const struct method_spec device_methods[], device_memory_methods[], firmware_methods[],
    umem_methods[], event_methods[], port_methods[], paging_methods[], dma_buf_methods[];

/* For CREATE_QP of that type. */
int command_create_xrc_target(const struct command *command,
                              const struct ib_uverbs_ex_create_qp *request);

/* Counts a command that sets something up, and returns an errno if a fault is to stop it. */
int command_admit(const struct context *context);

/* Notes a command that has made or changed a queue, if a log is kept. */
void command_note(const struct command *command, unsigned code, uint32_t object);

/* Destroys an object that verbs made. `counts` may be NULL. */
int command_destroy(struct context *context, enum object_type type, uint64_t handle,
                    struct event_counts *counts);

#endif
