/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection: the requests of one endpoint, and the state that decides what becomes of them. */
#ifndef RCX_CONN_CONN_H
#define RCX_CONN_CONN_H

#include "uct/ib/conn/state.h"
#include "uct/ib/iface/iface.h"

typedef struct {
    rcx_sender_t sender;
    rcx_tag_peer_t tag_peer;
    uct_ep_h ep;
    rcx_ep_state_t state;
    ucs_status_t error; /* the first reason why it stopped */
    uint32_t peer_qpn;  /* or the number of its DCT */
    bool has_failed;
    rcx_motion_t motion;
} rcx_conn_t;

RCX_INLINE rcx_conn_t *rcx_conn_of(rcx_sender_t *sender)
{
    return rcx_container_of(sender, rcx_conn_t, sender);
}

RCX_INLINE rcx_iface_t *rcx_conn_iface(const rcx_conn_t *conn)
{
    return rcx_container_of(conn->sender.proto, rcx_iface_t, proto);
}

RCX_INLINE rcx_ep_state_t rcx_conn_state(const rcx_conn_t *conn)
{
    return rcx_ep_state_read(&conn->state);
}

/* Whether the event has changed the state. */
RCX_INLINE bool rcx_conn_apply(rcx_conn_t *conn, rcx_ep_event_t event)
{
    rcx_ep_state_t was;

    return rcx_ep_transition(&conn->state, event, &was);
}

#endif
