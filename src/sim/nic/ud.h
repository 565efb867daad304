/* SPDX-License-Identifier: BSD-3-Clause */
/* Unreliable datagram QPs. */
#ifndef SIM_NIC_UD_H
#define SIM_NIC_UD_H

#include "sim/nic/qp.h"

extern const struct qp_ops ud_ops;

#endif
