/* SPDX-License-Identifier: BSD-3-Clause */
/* Executes atomic operations on memory. */
#ifndef SIM_NIC_ATOMIC_H
#define SIM_NIC_ATOMIC_H

#include "sim/fabric/packet.h"
#include "sim/nic/mkey.h"

/* False if the memory cannot be reached. */
bool atomic_execute(uint32_t pd, struct mkey_piece range, const struct atomic_request *request,
                    uint64_t *old);

/* Writes the old value as it travels, big-endian. A CQE carries it in that form. */
void atomic_encode_result(uint64_t old, unsigned size, uint8_t *bytes);

/* Gives a result the order in which it lands in a buffer. */
void atomic_order_for_buffer(uint8_t *bytes, unsigned size);

#endif
