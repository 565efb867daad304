/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives QPs their turns on the adapter, and hands them their packets. */
#ifndef SIM_NIC_SCHEDULER_H
#define SIM_NIC_SCHEDULER_H

#include "sim/nic/qp.h"

/* Whether some QP could take a turn now. */
bool scheduler_any_is_ready(void);

/* Gives each ready QP a turn. False if none got anywhere. */
bool scheduler_run_all(void);

void scheduler_run_timers(void);

/* Posting a receive rings no doorbell, yet in the error state it must come back. */
void scheduler_flush_receives(struct qp *qp);
/* Does that for up to so many QPs, in turn. */
void scheduler_sweep_flushing(unsigned most);

void scheduler_deliver(const struct packet *packet);

/* For a QP that starts again or ends. */
void scheduler_forget(struct qp *qp);

#endif
