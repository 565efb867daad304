/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode keeps a send CQE back until the driver looks for it, and so learns when that is. */
#ifndef SIM_STRICT_WITHHOLD_H
#define SIM_STRICT_WITHHOLD_H

#include "sim/nic/cq.h"

/* Writes a CQE to its place in the ring, now or when the driver looks there. */
void withhold_or_write(struct cq *cq, uint32_t index, const struct completion *completion);

/* Writes all that is kept back. */
void withhold_flush(struct cq *cq);

enum withhold_fault {
    FAULT_ELSEWHERE,   /* it was in no CQ */
    FAULT_RESOLVED,    /* the ring is open for good */
    FAULT_NEEDS_COVER, /* it is open for one instruction; withhold_cover_all must follow */
};

/* Takes a driver's access to a protected page. */
enum withhold_fault withhold_take_fault(uintptr_t address);
void withhold_cover_all(void);

/* Opens every ring, in the child of a fork. */
void withhold_forget_all(void);

#endif
