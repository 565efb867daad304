/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: writing, compressing and delaying CQEs, and raising events. */
#ifndef SIM_NIC_CQ_H
#define SIM_NIC_CQ_H

#include "sim/nic/nic.h"

#include <infiniband/mlx5dv.h>

struct cq_ring {
    uint8_t *entries;
    uint8_t log_size;
    uint8_t entry_size; /* 64 or 128 */
};

enum cq_arming {
    CQ_UNARMED,
    CQ_ARMED_SOLICITED,
    CQ_ARMED,
};

struct completion {
    uint8_t data[64]; /* the first half of a 128-byte CQE */
    struct mlx5_cqe64 cqe;
    bool solicited;
    /* In strict mode, reading it gives this QP's WQEBBs before `loans_end` back to the driver. */
    struct qp *lender;
    uint16_t loans_end;
};

struct cq {
    /* The creator sets these. */
    struct listener *listener;
    struct uar *uar;
    struct cq_ring ring;
    __be32 *dbrec;
    uint8_t device;
    bool ignores_overrun;
    bool compresses;

    uint32_t produced;
    uint32_t solicited_end; /* the index after the last solicited CQE */
    uint32_t armed_index;
    enum cq_arming arming;
    int armed_sequence;
    int fired_sequence;
    bool is_broken;
    bool was_written; /* in this round */
    TAILQ_ENTRY(cq) in_nic;
    LIST_ENTRY(cq) in_uar;
    LIST_ENTRY(cq) in_written;

    bool has_title;
    struct mlx5_cqe64 title; /* with the counter of the newest CQE that it stands for */
    struct completion minis; /* the block that is being filled */
    unsigned num_minis;

    STAILQ_HEAD(, withheld_cqe) withheld; /* strict mode's */
};

void cq_start(struct cq *cq);
void cq_stop(struct cq *cq);
/* False if the unread CQEs would not fit. */
bool cq_resize(struct cq *cq, struct cq_ring ring);

/* Raises the CQ's error event. It takes no more CQEs, and its QPs fail in the next round. */
void cq_break(struct cq *cq);

/* Puts a CQE in the ring, with no check. */
void cq_write_entry(const struct cq *cq, uint32_t index, const struct completion *completion);

/* Reads a request for an event from the doorbell record, if one is new. */
void cq_take_arming(struct cq *cq);

void cq_post(struct cq *cq, const struct completion *completion);
void cq_post_error(struct cq *cq, struct completion *completion, uint8_t syndrome);

/* Puts a payload of up to `limit` bytes in the CQE itself. False if it is longer. */
bool completion_inline(struct completion *completion, const void *data, uint32_t length,
                       unsigned limit);

/* Writes the delayed CQEs that are due, or all of them. */
void cq_release_delayed(uint64_t due_by);

/* Ends compression and raises the events for what this round wrote. */
void cq_finish_round(void);

#endif
