/* SPDX-License-Identifier: BSD-3-Clause */
/* Reliably connected QPs. */
#ifndef SIM_NIC_RC_H
#define SIM_NIC_RC_H

#include "sim/nic/qp.h"

extern const struct qp_ops rc_ops;

#endif
