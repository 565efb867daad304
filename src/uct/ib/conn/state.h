/* SPDX-License-Identifier: BSD-3-Clause */
/* The states of an endpoint, and the events that lead from one to the next. */
#ifndef RCX_CONN_STATE_H
#define RCX_CONN_STATE_H

#include <stdbool.h>

typedef enum {
    RCX_EP_NEW,
    RCX_EP_CONNECTING, /* its QP may already receive */
    RCX_EP_CONNECTED,
    RCX_EP_INVALIDATED, /* its QP is halted; it learns of that from the next request's CQE */
    RCX_EP_CANCELLED,   /* the same, but it takes no request, and no handler is called */
    RCX_EP_FAILING,     /* its requests are being completed, and its handler is next */
    RCX_EP_FAILED,
    RCX_EP_RETIRED /* destroyed, and waiting for the adapter's last word */
} rcx_ep_state_t;

typedef enum {
    RCX_EP_CONNECT,
    RCX_EP_CONNECT_DONE,
    RCX_EP_CONNECT_FAILED,
    RCX_EP_INVALIDATE,
    RCX_EP_CANCEL,
    RCX_EP_ERROR, /* in a CQE, or of the whole interface */
    RCX_EP_TELL,  /* the handler is about to be called */
    RCX_EP_DESTROY
} rcx_ep_event_t;

/*
 * False, with no change, if the event means nothing in the current state. `*was` is that state.
 * UCP connects from a thread of its own, so this may run beside another call.
 */
bool rcx_ep_transition(rcx_ep_state_t *state, rcx_ep_event_t event, rcx_ep_state_t *was);

static inline rcx_ep_state_t rcx_ep_state_read(const rcx_ep_state_t *state)
{
    return __atomic_load_n(state, __ATOMIC_ACQUIRE);
}

#endif
