/* SPDX-License-Identifier: BSD-3-Clause */
/* DC targets, which serve any initiator that knows their number and key. */
#ifndef SIM_NIC_DCT_H
#define SIM_NIC_DCT_H

#include "sim/nic/qp.h"

extern const struct qp_ops dct_ops;

#endif
