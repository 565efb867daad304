/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns from a short-lived stock interface what its memory domain keeps out of reach. */
#ifndef RCX_ABI_PROBE_H
#define RCX_ABI_PROBE_H

#include "uct/abi/md.h"

ucs_status_t rcx_probe_stock(uct_md_h md, const rcx_uct_worker_t *worker,
                             const rcx_port_state_t *port, rcx_md_facts_t *facts);

#endif
