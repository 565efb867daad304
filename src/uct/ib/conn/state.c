/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of transitions. */
#include "uct/ib/conn/state.h"

#include "uct/abi/compiler.h"

#define FROM(state) (1U << RCX_EP_##state)
#define FROM_LIVE   (FROM(CONNECTING) | FROM(CONNECTED) | FROM(INVALIDATED))

static const struct {
    rcx_ep_event_t event;
    unsigned from;
    rcx_ep_state_t to;
} transitions[] = {
    {RCX_EP_CONNECT, FROM(NEW), RCX_EP_CONNECTING},
    {RCX_EP_CONNECT_DONE, FROM(CONNECTING), RCX_EP_CONNECTED},
    {RCX_EP_CONNECT_FAILED, FROM(CONNECTING), RCX_EP_FAILED},
    {RCX_EP_INVALIDATE, FROM(CONNECTED), RCX_EP_INVALIDATED},
    {RCX_EP_CANCEL, FROM_LIVE, RCX_EP_CANCELLED},
    {RCX_EP_CANCEL, FROM(FAILING), RCX_EP_FAILED},
    {RCX_EP_ERROR, FROM_LIVE, RCX_EP_FAILING},
    {RCX_EP_ERROR, FROM(CANCELLED), RCX_EP_FAILED},
    {RCX_EP_TELL, FROM(FAILING), RCX_EP_FAILED},
    {RCX_EP_DESTROY, FROM_LIVE | FROM(CANCELLED) | FROM(FAILING) | FROM(FAILED), RCX_EP_RETIRED},
};

static rcx_ep_state_t next_state(rcx_ep_state_t state, rcx_ep_event_t event)
{
    for (size_t i = 0; i < RCX_COUNT_OF(transitions); i++) {
        if (transitions[i].event == event && (transitions[i].from >> state & 1))
            return transitions[i].to;
    }
    return state;
}

bool rcx_ep_transition(rcx_ep_state_t *state, rcx_ep_event_t event, rcx_ep_state_t *was)
{
    rcx_ep_state_t next;

    *was = rcx_ep_state_read(state);
    do {
        next = next_state(*was, event);
    } while (next != *was && !__atomic_compare_exchange_n(state, was, next, false, __ATOMIC_ACQ_REL,
                                                          __ATOMIC_ACQUIRE));
    return next != *was;
}
