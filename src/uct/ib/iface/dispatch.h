/* SPDX-License-Identifier: BSD-3-Clause */
/* An interface's table of operations. */
#ifndef RCX_IFACE_DISPATCH_H
#define RCX_IFACE_DISPATCH_H

#include "uct/ib/iface/iface.h"

/* Those that depend on neither the transport nor the plan. All that remain are refused. */
void rcx_iface_common_ops(uct_iface_ops_t *ops);

/* Chooses among the specialised functions that post and poll. */
void rcx_iface_choose_data_path(rcx_iface_t *iface, rcx_notes_t *notes);

#endif
