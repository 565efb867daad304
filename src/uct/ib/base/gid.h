/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the GID that a port sends from. */
#ifndef RCX_BASE_GID_H
#define RCX_BASE_GID_H

#include "uct/ib/base/port.h"

/* `index` is UCX_IB_GID_INDEX and `subnets` is ROCE_SUBNETS. Fills in the port's address. */
ucs_status_t rcx_port_choose_gid(rcx_port_t *port, unsigned long index, const char *subnets,
                                 rcx_notes_t *notes, rcx_fault_t *fault);

/* UCS_ERR_INVALID_PARAM, with the indexes that are in use, if this one is not. */
ucs_status_t rcx_check_gid_index(struct ibv_context *context, uint8_t port_number,
                                 unsigned long index, rcx_fault_t *fault);

#endif
