/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive queues: a QP's own ring, or a shared one in list or cyclic order. */
#ifndef SIM_NIC_RQ_H
#define SIM_NIC_RQ_H

#include "sim/nic/mkey.h"
#include "sim/nic/nic.h"

enum rq_order {
    RQ_OWN,
    RQ_LIST,
    RQ_CYCLIC,
};

struct rq_cursor {
    uint16_t count;
    uint16_t link; /* the entry that a list leads to next */
};

struct rq { /* The creator sets these. */
    struct listener *listener;
    const uint8_t *entries;
    const __be32 *dbrec;
    struct tag_list *tags;
    struct cq *cq; /* if set, it and `user_index` take the place of the QP's */
    uint32_t user_index;
    uint32_t pd;
    uint32_t xrc_domain;  /* 0 unless it is an XRC SRQ */
    uint32_t stride_size; /* 0 unless each packet takes a stride of a WQE */
    uint16_t num_strides;
    uint16_t limit; /* an event is raised once fewer WQEs remain */
    uint8_t log_size;
    uint8_t log_entry_size;
    bool has_header; /* whether a WQE starts with a "next" segment */
    enum rq_order order;

    struct rq_cursor taken;
    uint16_t next_stride;
    struct rq_watch *watch; /* strict mode's */
};

/* The buffer that one message, or one packet, goes to. */
struct rq_slot {
    struct scatter_list list;
    uint16_t wqe_counter;
    uint16_t stride;
};

/* The entry at a cursor, its buffers, and the way to the next. */
uint16_t rq_position(const struct rq *rq, struct rq_cursor cursor);
struct scatter_list rq_list_at(const struct rq *rq, struct rq_cursor cursor);
void rq_step(const struct rq *rq, struct rq_cursor *cursor);

/* False if the queue is empty. */
bool rq_take(struct rq *rq, struct rq_slot *slot);

/* Starts again from the first entry, holding no memory. */
void rq_reset(struct rq *rq);

#endif
