/* SPDX-License-Identifier: BSD-3-Clause */
/* Ways to move a piece by RDMA that other checks need too. Both take the side's completion. */
#ifndef TOOLS_RCX_VERIFY_MEMORY_H
#define TOOLS_RCX_VERIFY_MEMORY_H

#include "tools/rcx/verify/pieces.h"

ucs_status_t memory_put_zcopy(struct piece *piece);
ucs_status_t memory_get_bcopy(struct piece *piece);

#endif
