/* SPDX-License-Identifier: BSD-3-Clause */
/* Admits the requests that fall outside the budget, and grants the next. */
#include "uct/ib/proto/admit.h"

ucs_status_t rcx_sender_refill(rcx_sender_t *sender, rcx_pool_t *pool)
{
    ucs_status_t status = rcx_tx_refill(sender->proto->tx, pool);

    return status == UCS_ERR_NO_MEMORY ? rcx_fail_request(sender, status) : status;
}

bool rcx_sender_admit(rcx_sender_t *sender, rcx_slot_t *slot)
{
    return rcx_sender_admit_inline(sender, slot);
}

void rcx_sender_commit(rcx_sender_t *sender, const rcx_slot_t *slot, size_t bbs)
{
    rcx_sender_commit_inline(sender, slot, bbs);
}
