/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads send WQEs from a ring, checks them, and completes them. */
#ifndef SIM_NIC_WQE_H
#define SIM_NIC_WQE_H

#include "sim/nic/qp.h"

#define FENCE_SHIFT  5
#define FENCE_STRONG 3
#define UMR_SEGMENTS 8U /* before its list */

enum wqe_kind {
    WQE_MALFORMED,
    WQE_NOP,
    WQE_TAG_LIST,
    WQE_UMR,
    WQE_SEND,
    WQE_WRITE,
    WQE_READ,
    WQE_ATOMIC,
};

struct wqe {
    enum wqe_kind kind;
    uint16_t index;
    uint8_t bbs;
    uint8_t opcode;
    uint8_t syndrome; /* if malformed */
    uint8_t num_segments;
    uint8_t first_data; /* the segment at which the data starts */
    bool has_immediate;
    uint32_t length;
    uint32_t remote_srq;
    uint32_t remote_key;
    uint64_t remote_address;
    struct atomic_request atomic;
    union {
        struct mlx5_wqe_ctrl_seg control;
        struct mlx5_wqe_data_seg segments[MAX_SEGMENTS + 1];
    };
};

/* The WQEBB with this counter. */
static inline uint8_t *send_bb(const struct qp *qp, uint16_t index)
{
    return qp->sq.bbs + (size_t)(index % (1U << qp->sq.log_size)) * WQEBB_SIZE;
}

void wqe_fetch(const struct qp *qp, uint16_t index, struct wqe *wqe);

/* Counts a WQE when it is first reached. False if a fault is due before it. */
bool wqe_begin(struct qp *qp, const struct wqe *wqe);

/* Whether the WQE must wait for earlier reads and atomics. */
static inline bool wqe_is_fenced(const struct wqe *wqe)
{
    return wqe->control.fm_ce_se > (MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE | ((1 << FENCE_SHIFT) - 1));
}

/* Whether it must wait until every earlier request has been acknowledged. */
static inline bool wqe_is_strongly_ordered(const struct wqe *wqe)
{
    return wqe->control.fm_ce_se >> FENCE_SHIFT == FENCE_STRONG;
}

static inline bool wqe_is_local(const struct wqe *wqe)
{
    return wqe->kind == WQE_NOP || wqe->kind == WQE_TAG_LIST || wqe->kind == WQE_UMR;
}

static inline bool wqe_fetches(const struct wqe *wqe)
{
    return wqe->kind == WQE_READ || wqe->kind == WQE_ATOMIC;
}

static inline struct scatter_list wqe_scatter_list(const struct wqe *wqe)
{
    return (struct scatter_list){&wqe->segments[wqe->first_data],
                                 wqe->num_segments - wqe->first_data};
}

/* Copies part of the message, or with no `data` only checks its keys. False if one is wrong. */
bool wqe_gather(const struct qp *qp, const struct wqe *wqe, uint32_t offset, uint8_t *data,
                uint32_t length);

/* Retires the oldest WQE. `response` is data for the CQE to carry, or NULL. */
void wqe_complete(struct qp *qp, const struct wqe *wqe, const void *response);
void wqe_complete_in_error(struct qp *qp, const struct wqe *wqe, uint8_t syndrome);

/* Completes every posted WQE with a flush error. */
void wqe_flush_all(struct qp *qp);

#endif
