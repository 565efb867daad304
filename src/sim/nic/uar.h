/* SPDX-License-Identifier: BSD-3-Clause */
/* UAR pages: the registers through which drivers ring the adapter. */
#ifndef SIM_NIC_UAR_H
#define SIM_NIC_UAR_H

#include "sim/nic/nic.h"

#include <linux/types.h>

#define UAR_SIZE          4096
#define UAR_FIRST_HALF    0x800
#define UAR_HALF_SIZE     256
#define UAR_HALVES        8 /* two to a register */
#define BLUEFLAME_PER_UAR 2

/* The doorbell records lie side by side, so that thousands are quick to look through. */
struct uar_sender {
    const __be32 *record;
    __be32 seen;
    struct qp *qp;
};

/* How far a thread has got in writing one half of a register. Strict mode alone keeps it. */
struct mmio_progress {
    int thread;
    uint32_t qpn;
    uint16_t wqe_index;
    uint16_t wqe_size;
    __be32 header[2];
    uint8_t block;
    uint64_t filled; /* a bit for each byte of that block */
};

struct uar {
    uint8_t *page; /* the adapter's own mapping */
    bool has_blueflame;
    struct uar_sender *senders;
    unsigned num_senders;
    unsigned capacity;
    struct mmio_progress halves[UAR_HALVES];
    LIST_HEAD(, cq) cqs;
    LIST_ENTRY(uar) in_nic;
};

void uar_start(struct uar *uar);
void uar_stop(struct uar *uar);

/* False if memory ran out. */
bool uar_attach(struct qp *qp);
void uar_detach(struct qp *qp);
/* Forgets the record's last value, for a QP that starts again from zero. */
void uar_rewind(struct qp *qp);

void uar_take_armings(struct uar *uar);

/* Acts on the stores to every page since the last call. False if there was none. */
bool uar_poll_all(void);

#endif
