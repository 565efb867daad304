/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the DEVX driver share. */
#ifndef RCX_DEV_DEVX_H
#define RCX_DEV_DEVX_H

#include "uct/ib/base/shared.h"
#include "uct/ib/mlx5/dev/adapter.h"
#include "uct/ib/mlx5/dev/prm.h"

/* One UAR serves all queues of a worker. */
typedef struct {
    rcx_shared_t shared;
    struct mlx5dv_devx_uar *page;
    bool write_combining;
    rcx_doorbell_t doorbell;
} rcx_devx_uar_t;

struct rcx_devx_state {
    struct ibv_context *context;
    uint32_t pd_number, event_queue;
    rcx_devx_uar_t *uar;
    struct mlx5dv_devx_event_channel *completion_events, *queue_events;
    void *subscribed_qps; /* a tree of tsearch, by serial */
    uint64_t last_serial;
    bool has_failed_cq;
    uint32_t failed_cq;
    rcx_slab_t dbrecs, send_rings;
};

typedef struct {
    const char *name;
    size_t size;
    __be32 words[RCX_CMD_XRQ_SIZE / 4];
} rcx_command_t;

rcx_command_t rcx_command(rcx_command_code_t code, const char *name, size_t size);

static inline void rcx_command_set(rcx_command_t *command, rcx_field_t field, uint64_t value)
{
    rcx_field_set(command->words, field, value);
}

/* Each makes the firmware's own status part of a fault. */
ucs_status_t rcx_devx_create(rcx_adapter_t *adapter, rcx_command_t *command, rcx_handle_t *handle,
                             rcx_demand_t demand, rcx_fault_t *fault);
ucs_status_t rcx_devx_modify(const rcx_handle_t *handle, rcx_command_t *command,
                             rcx_fault_t *fault);

/* Returns an errno. */
int rcx_devx_query_verbs_qp(struct ibv_qp *qp, __be32 reply[RCX_CMD_CONTEXT_SIZE / 4]);

ucs_status_t rcx_devx_subscribe_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq,
                                   rcx_fault_t *fault);
ucs_status_t rcx_devx_subscribe_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault);
unsigned rcx_devx_take_cq_events(rcx_adapter_t *adapter);
bool rcx_devx_find_failed_cq(rcx_adapter_t *adapter, uint32_t *number);
bool rcx_devx_qp_is_drained(rcx_adapter_t *adapter, rcx_qp_t *qp);
void rcx_devx_unsubscribe_qp(rcx_adapter_t *adapter, rcx_qp_t *qp);

/* Gives the queue a ring of its own, which starts a umem. */
ucs_status_t rcx_devx_own_ring(rcx_adapter_t *adapter, rcx_handle_t *handle, size_t size,
                               rcx_fault_t *fault);
ucs_status_t rcx_devx_take_dbrec(rcx_adapter_t *adapter, rcx_handle_t *handle, rcx_fault_t *fault);
void rcx_devx_destroy(rcx_adapter_t *adapter, rcx_handle_t *handle);

/* The set that the port's hw_counters show, or 0 if it cannot be learnt. */
uint8_t rcx_devx_counter_set_of(const rcx_port_t *port);

ucs_status_t rcx_devx_create_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_qp_spec_t *spec,
                                rcx_txwq_t *txwq, rcx_fault_t *fault);
/* Also for a QP that verbs have made. */
ucs_status_t rcx_devx_connect_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, const rcx_link_t *link,
                                 rcx_fault_t *fault);
ucs_status_t rcx_devx_halt_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault);
void rcx_devx_destroy_qp(rcx_adapter_t *adapter, rcx_qp_t *qp);

ucs_status_t rcx_devx_create_dct(rcx_adapter_t *adapter, rcx_handle_t *handle,
                                 const rcx_dct_spec_t *spec, rcx_fault_t *fault);

/* As QPs and DCTs encode it. */
static inline unsigned rcx_devx_atomic_mode(const rcx_caps_t *caps)
{
    enum {
        PLAIN_ATOMICS = 1,
        ATOMICS_UP_TO_8_BYTES = 3
    };

    return caps->atomics.masked_sizes != 0 ? ATOMICS_UP_TO_8_BYTES : PLAIN_ATOMICS;
}

#endif
