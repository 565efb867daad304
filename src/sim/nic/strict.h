/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode: finds what a driver gets away with here and not on silicon. */
#ifndef SIM_NIC_STRICT_H
#define SIM_NIC_STRICT_H

#include "sim/nic/uar.h"
#include "sim/nic/wqe.h"

/* One store instruction of a driver's. */
struct mmio_store {
    const uint8_t *bytes;
    uint32_t offset;
    uint32_t length;
    int thread;
};

/* Does nothing outside strict mode. */
__attribute__((format(printf, 1, 2))) void strict_violation(const char *format, ...);

/* Note the WQEs that a doorbell hands over, and check each as it completes. */
void strict_take_ownership(struct qp *qp, uint16_t posted);
void strict_return_ownership(struct qp *qp, const struct wqe *wqe);

/* Never 0. */
uint64_t strict_digest_list(struct scatter_list list);

void strict_uar_store(struct uar *uar, const struct mmio_store *store);
void strict_device_memory_store(const struct mmio_store *store);

/* Reports a BlueFlame write that was never finished. */
void strict_close_uar(struct uar *uar);

#endif
