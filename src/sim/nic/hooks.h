/* SPDX-License-Identifier: BSD-3-Clause */
/* Where strict mode watches the adapter. Outside that mode there are no hooks. */
#ifndef SIM_NIC_HOOKS_H
#define SIM_NIC_HOOKS_H

#include "sim/nic/nic.h"

struct completion;
struct cq;
struct qp;
struct rq;
struct uar;
struct wqe;

struct strict_hooks {
    __attribute__((format(printf, 1, 2))) void (*violation)(const char *format, ...);

    /* A doorbell has handed over the WQEBBs from `first` to the last that is posted. */
    void (*qp_rung)(struct qp *qp, uint16_t first);
    void (*wqe_started)(struct qp *qp, const struct wqe *wqe);
    void (*wqe_finished)(struct qp *qp, const struct wqe *wqe);
    /* The driver may now know that the WQEs before `end` are done. */
    void (*wqes_returned)(struct qp *qp, uint16_t end);
    /* Data has come from the peer, so the driver may know that finished payloads have arrived. */
    void (*peer_spoke)(struct qp *qp);
    /* The QP has failed, or starts again. */
    void (*qp_interrupted)(struct qp *qp);
    void (*qp_stopped)(struct qp *qp);

    /* Takes the place of cq_write_entry, and may keep the CQE back until `flush_cqes`. */
    void (*write_cqe)(struct cq *cq, uint32_t index, const struct completion *completion);
    void (*flush_cqes)(struct cq *cq);

    /* The adapter is about to use the next of the WQEs before `posted`, and has used it up. */
    void (*receive_wanted)(struct rq *rq, uint16_t posted);
    void (*receive_used)(struct rq *rq);
    void (*rq_reset)(struct rq *rq);

    void (*uar_stopped)(struct uar *uar);
};

#define STRICT_HOOK(name, ...) (nic.hooks ? nic.hooks->name(__VA_ARGS__) : (void)0)

#endif
