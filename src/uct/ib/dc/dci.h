/* SPDX-License-Identifier: BSD-3-Clause */
/* The start and end of initiators. */
#ifndef RCX_DC_DCI_H
#define RCX_DC_DCI_H

#include "uct/ib/dc/parts.h"

void rcx_dci_pools_init(rcx_dc_iface_t *dc);
void rcx_dci_pools_cleanup(rcx_dc_iface_t *dc);

/* Adds one to the pool's free list. */
ucs_status_t rcx_dci_create(rcx_dci_pool_t *pool, rcx_fault_t *fault);

/* Takes it out of its list. */
void rcx_dci_unlink(rcx_dci_t *dci);

/* For one that has no holder and nothing in flight. A new one replaces it if it has been in error.
 */
void rcx_dci_put_back(rcx_dci_t *dci);

/* Must not run inside a callback. */
void rcx_dci_destroy_spoiled(rcx_dc_iface_t *dc);

#endif
