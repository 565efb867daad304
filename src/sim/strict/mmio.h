/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's checks of each store to a UAR or to device memory. */
#ifndef SIM_STRICT_MMIO_H
#define SIM_STRICT_MMIO_H

#include "sim/nic/uar.h"

/* One store instruction of a driver's. */
struct mmio_store {
    const uint8_t *bytes;
    uint32_t offset;
    uint32_t length;
    int thread;
};

void mmio_store_to_uar(struct uar *uar, const struct mmio_store *store);
void mmio_store_to_device_memory(const struct mmio_store *store);

/* Reports a BlueFlame write that was never finished, and forgets the UAR. */
void mmio_close_uar(struct uar *uar);

#endif
