/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of flow control that a post does not take. */
#include "uct/ib/proto/fc.h"

bool rcx_fc_receive(rcx_fc_t *fc, const rcx_fc_policy_t *policy, uint64_t sent, uint8_t bits)
{
    if (rcx_fc_bits_are_pure(bits))
        bits = bits == RCX_FC_PURE_REQUEST ? RCX_FC_HARD_REQUEST : RCX_FC_GRANT;

    fc->heard = true;
    if (bits & RCX_FC_GRANT)
        fc->limit = sent + policy->window;
    if (bits & RCX_FC_SOFT_REQUEST)
        fc->grant_wanted = true;
    /* A peer asks only once, so a grant that finds no room is kept until it does. */
    if (bits & RCX_FC_HARD_REQUEST)
        fc->pending |= RCX_FC_PENDING_GRANT;
    return bits & RCX_FC_GRANT;
}

uint8_t rcx_fc_take_pending(rcx_fc_t *fc)
{
    if (!(fc->pending & RCX_FC_PENDING_GRANT)) {
        fc->pending = 0;
        return RCX_FC_PURE_REQUEST;
    }
    fc->pending &= ~RCX_FC_PENDING_GRANT;
    fc->grant_wanted = false;
    return RCX_FC_PURE_GRANT;
}

void rcx_fc_rewind(rcx_fc_t *fc, const rcx_fc_policy_t *policy, uint64_t sent)
{
    fc->limit = rcx_min(fc->limit, sent + policy->window);
    if (policy->apart && rcx_fc_credits(fc, sent) >= policy->hard)
        fc->pending = 0;
    if (fc->grant_carrier > sent) {
        fc->grant_wanted = true;
        fc->grant_carrier = 0;
    }
}
