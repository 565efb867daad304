/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives an endpoint a connection, and takes that away again once it holds nothing. */
#ifndef RCX_DC_CONN_H
#define RCX_DC_CONN_H

#include "uct/ib/dc/parts.h"

void rcx_dc_conns_init(rcx_dc_iface_t *dc);
/* None may be in use. */
void rcx_dc_conns_cleanup(rcx_dc_iface_t *dc);

/* For anything but the fast path. NULL, after a line in the log, if host memory has run out. */
rcx_dc_conn_t *rcx_dc_attach(rcx_dc_ep_t *ep);

/* Gives its connection the rest of the endpoint's state, if it was untouched. */
void rcx_dci_touch(rcx_dci_t *dci);

/* One without an endpoint, whose failure concerns nobody. NULL as above. */
rcx_dc_conn_t *rcx_dc_conn_for_grant(rcx_dc_iface_t *dc, const rcx_dc_route_t *route);

/* Does nothing while it has a DCI, or anything else that its endpoint could not keep. */
void rcx_dc_release(rcx_dc_conn_t *conn);

/* For one that is closed. A callback may still refer to it. */
void rcx_dc_retire(rcx_dc_conn_t *conn);
/* Must not run inside a callback. False if some remain. */
bool rcx_dc_reap_conns(rcx_dc_iface_t *dc);

/* Whether there may be something to gain from the next. For any thread. */
bool rcx_dc_has_many_conns(const rcx_dc_iface_t *dc);
/* Releases what nothing else has, and gives memory back. */
void rcx_dc_trim_conns(rcx_dc_iface_t *dc);

RCX_INLINE unsigned rcx_dc_pool_for_format(const rcx_dc_iface_t *dc, rcx_av_local_t av)
{
    return dc->common.plan.dc.short_av && rcx_av_is_long(av) ? RCX_POOL_HAS_OTHER_FORMAT : 0;
}

/* Gives the connection all that the fast path reads. */
RCX_INLINE void rcx_dc_bind(rcx_dc_conn_t *conn, rcx_dc_ep_t *ep, bool has_long_av)
{
    ep->conn = conn;
    conn->common.ep = &ep->public_part;
    conn->common.sender.peer.atomic_offset = ep->atomic_offset;
    conn->av.local = ep->av;
    if (has_long_av)
        conn->av.global = ep->is_global ? ep->global[0] : (rcx_av_global_t){0};
}

#endif
