/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow control, by stock's protocol. A message costs a credit. With half of them left the sender
 * asks softly, for a grant on the peer's next message; with a quarter left, for one at once. A
 * grant restores the whole window.
 *
 * The send queue counts the messages, so each call is told how many have been `sent`.
 */
#ifndef RCX_PROTO_FC_H
#define RCX_PROTO_FC_H

#include "uct/ib/rx/am_header.h"

typedef struct {
    int64_t window;
    int64_t soft, hard; /* the credits left at which to ask; 0 if never */
    bool apart;         /* headers carry no bits: a request is a message of the transport's */
} rcx_fc_policy_t;

/* Messages without payload that wait for room in the ring. */
typedef enum {
    RCX_FC_PENDING_GRANT = 1 << 0,
    RCX_FC_PENDING_REQUEST = 1 << 1
} rcx_fc_pending_t;

typedef struct {
    uint64_t limit;         /* so many messages may be sent before the next grant */
    uint64_t grant_carrier; /* the count after the newest message that carried a grant */
    bool grant_wanted;      /* on the next message */
    bool heard;             /* from the peer, ever */
    uint8_t pending;
} rcx_fc_t;

RCX_INLINE void rcx_fc_init(rcx_fc_t *fc, const rcx_fc_policy_t *policy)
{
    *fc = (rcx_fc_t){(uint64_t)policy->window, 0, false, false, 0};
}

RCX_INLINE int64_t rcx_fc_credits(const rcx_fc_t *fc, uint64_t sent)
{
    return (int64_t)(fc->limit - sent);
}

/* For the next message. Each request is made once, by the one sent with just so many credits. */
RCX_INLINE uint8_t rcx_fc_bits(const rcx_fc_t *fc, const rcx_fc_policy_t *policy, uint64_t sent)
{
    int64_t credits = rcx_fc_credits(fc, sent);

    return (fc->grant_wanted ? RCX_FC_GRANT : 0) | (credits == policy->hard   ? RCX_FC_HARD_REQUEST
                                                    : credits == policy->soft ? RCX_FC_SOFT_REQUEST
                                                                              : 0);
}

/* How many of the next messages carry no bits. */
RCX_INLINE uint64_t rcx_fc_plain_messages(const rcx_fc_t *fc, const rcx_fc_policy_t *policy,
                                          uint64_t sent)
{
    int64_t credits = rcx_fc_credits(fc, sent);

    if (fc->grant_wanted)
        return 0;
    return credits - (credits >= policy->soft   ? policy->soft
                      : credits >= policy->hard ? policy->hard
                                                : 0);
}

/* After a message that was to carry `bits`. One without a header leaves them pending. */
RCX_INLINE void rcx_fc_note_sent(rcx_fc_t *fc, uint64_t sent, uint8_t bits, bool has_header)
{
    if (bits & RCX_FC_GRANT) {
        fc->grant_wanted = false;
        fc->grant_carrier = sent;
    }
    if (!has_header)
        fc->pending |= (bits & RCX_FC_GRANT ? RCX_FC_PENDING_GRANT : 0) |
                       (bits & RCX_FC_HARD_REQUEST ? RCX_FC_PENDING_REQUEST : 0);
}

/* Takes the bits of the peer's header. True if they grant credits. */
bool rcx_fc_receive(rcx_fc_t *fc, const rcx_fc_policy_t *policy, uint64_t sent, uint8_t bits);

/* Takes the next pending message, which there must be, and returns its header. */
uint8_t rcx_fc_take_pending(rcx_fc_t *fc);

/* The messages after the first `sent` never left. What the peer said meanwhile still holds. */
void rcx_fc_rewind(rcx_fc_t *fc, const rcx_fc_policy_t *policy, uint64_t sent);

#endif
