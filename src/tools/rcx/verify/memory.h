/* SPDX-License-Identifier: BSD-3-Clause */
/* RDMA transfers that other checks need too. They take the side's completion. */
#ifndef TOOLS_RCX_VERIFY_MEMORY_H
#define TOOLS_RCX_VERIFY_MEMORY_H

#include "tools/rcx/verify/pieces.h"

ucs_status_t memory_put_zcopy(struct piece *piece);
ucs_status_t memory_get_bcopy(struct piece *piece);

/* A put through a relaxed key may complete before it is in memory. A read pushes it there. */
void memory_land_puts(struct side *side);

#endif
