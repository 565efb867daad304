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
    const __be32 *dbrec;
    uint32_t seen;
    struct qp *qp;
};

struct uar {
    uint8_t *page; /* the adapter's own mapping */
    bool has_blueflame;
    struct uar_sender *senders;
    unsigned num_senders;
    unsigned capacity;
    struct mmio_progress *halves; /* strict mode's */
    LIST_HEAD(, cq) cqs;
    LIST_ENTRY(uar) in_nic;
};

void uar_start(struct uar *uar);
void uar_stop(struct uar *uar);

#endif
