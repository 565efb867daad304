/* SPDX-License-Identifier: BSD-3-Clause */
/* A small UD queue for control messages. Its user must let one thread in at a time. */
#ifndef RCX_DEV_UD_QUEUE_H
#define RCX_DEV_UD_QUEUE_H

#include "uct/ib/mlx5/dev/adapter.h"

/* The longest that can be sent. */
enum {
    RCX_UD_MAX_MESSAGE = 124
};

typedef struct {
    struct ibv_comp_channel *channel; /* readable when something has arrived */
    struct ibv_cq *send_cq, *receive_cq;
    struct ibv_qp *qp;
    struct ibv_mr *region;
    uint8_t *buffers;
    rcx_cq_t completions;
    rcx_txwq_t txwq;
    rcx_doorbell_t doorbell;
} rcx_ud_queue_t;

/* `queue` must be all zero, and is closed after a failure too. */
ucs_status_t rcx_ud_open(rcx_ud_queue_t *queue, const rcx_adapter_t *adapter, rcx_fault_t *fault);
void rcx_ud_close(rcx_ud_queue_t *queue);

/* `route` is as rcx_adapter_resolve gives it. A full ring loses the message, as the fabric may. */
void rcx_ud_send(rcx_ud_queue_t *queue, const struct mlx5_wqe_av *route, uint32_t qpn,
                 const void *message, size_t length);

typedef void rcx_ud_receiver_t(rcx_ud_queue_t *queue, const uint8_t *message, size_t length,
                               uint32_t source_qpn);

/* Hands over all that has arrived, and asks for the next event. */
void rcx_ud_receive(rcx_ud_queue_t *queue, rcx_ud_receiver_t *receiver);

#endif
