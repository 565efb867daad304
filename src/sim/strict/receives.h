/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's watch over the receive WQEs that a driver has posted. */
#ifndef SIM_STRICT_RECEIVES_H
#define SIM_STRICT_RECEIVES_H

#include "sim/nic/rq.h"

/* Posting rings no doorbell, so new WQEs are noted whenever the adapter comes to take one. */
void receives_check(struct rq *rq, uint16_t posted);

/* The next WQE goes back to the driver. */
void receives_release(struct rq *rq);
void receives_forget(struct rq *rq);

#endif
