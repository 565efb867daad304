/* SPDX-License-Identifier: BSD-3-Clause */
/* DC initiators: reliable senders that connect to the target which each WQE names. */
#ifndef SIM_NIC_DCI_H
#define SIM_NIC_DCI_H

#include "sim/nic/qp.h"

extern const struct qp_ops dci_ops;

/* One that a target makes to run rendezvous. Its WQEs all go to the target in its `attrs`. */
extern const struct qp_ops dci_fetcher_ops;

#endif
