/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds back writes through relaxed keys on their way to memory, as PCI Express may. */
#ifndef SIM_NIC_RELAXED_H
#define SIM_NIC_RELAXED_H

#include "sim/nic/mkey.h"

/* A peer's write, which may then be acknowledged although it has not landed. */
bool relaxed_write(unsigned device, struct claim claim, struct mkey_piece range,
                   const uint8_t *data);

/* Lands the device's held writes, as a read or any strictly ordered write does. */
void relaxed_flush(unsigned device);
void relaxed_run_timers(void);

#endif
