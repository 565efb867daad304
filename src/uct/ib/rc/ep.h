/* SPDX-License-Identifier: BSD-3-Clause */
/* An RC endpoint, which is one connection with a send queue of its own, and its interface. */
#ifndef RCX_RC_EP_H
#define RCX_RC_EP_H

#include "uct/ib/conn/conn.h"

/* A BlueFlame register holds any request. */
#define RCX_RC_FORMAT ((rcx_wqe_format_t){.prefix = 0, .max_bbs = RCX_BLUEFLAME_BBS})

typedef struct {
    rcx_iface_t common;
    /* UCP creates and connects endpoints from its own thread, beside progress. */
    pthread_mutex_t lock;
    ucs_list_link_t endpoints, retired;
} rcx_rc_iface_t;

typedef struct {
    uct_ep_t public_part;
    rcx_sq_t sq;
    rcx_conn_t conn;
    rcx_fragments_t fragments;

    struct {
        rcx_qp_t qp;
        rcx_qp_t *tag_qp; /* with tag offload, it receives, and the adapter sends on it */
        unsigned path_index;
        bool hides_level_2; /* in the address that it has given out */
        bool peer_takes_packs;
    } qps;

    struct {
        double deadline;
        bool drained;
        uint32_t receive_mark;
    } retirement;
    ucs_list_link_t link;
} __attribute__((aligned(RCX_CACHE_LINE))) rcx_rc_ep_t;

_Static_assert(offsetof(rcx_rc_ep_t, sq.txwq.reported) == RCX_CACHE_LINE,
               "what a short post touches must fill one cache line");

RCX_INLINE rcx_rc_ep_t *rcx_rc_ep_of(uct_ep_h ep)
{
    return (rcx_rc_ep_t *)ep;
}

RCX_INLINE rcx_iface_t *rcx_rc_ep_iface(const rcx_rc_ep_t *ep)
{
    return rcx_iface_of(ep->public_part.iface);
}

RCX_INLINE rcx_rc_iface_t *rcx_rc_iface_of(rcx_iface_t *iface)
{
    return rcx_container_of(iface, rcx_rc_iface_t, common);
}

/* Whose QP a receive CQE names; NULL if that is gone. */
RCX_INLINE rcx_rc_ep_t *rcx_rc_ep_receiving(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_sq_t *sq = rcx_tx_find_sq(&rcx_container_of(rx, rcx_iface_t, rx)->tx, rcx_cqe_qpn(cqe));

    return sq != NULL ? rcx_container_of(sq, rcx_rc_ep_t, sq) : NULL;
}

ucs_status_t rcx_rc_ep_create(const uct_ep_params_t *params, uct_ep_h *created);
void rcx_rc_ep_destroy(uct_ep_h tl_ep);
void rcx_rc_reap_retired_eps(rcx_iface_t *iface);
void rcx_rc_destroy_eps(rcx_iface_t *iface);

#endif
