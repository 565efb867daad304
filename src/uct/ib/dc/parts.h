/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The three parts of DC, from the many to the few, and the interface that holds them.
 *
 * An endpoint is little more than an address. While it sends, it has a connection, which holds its
 * pending requests and the state of the protocol. While it has requests in flight, that connection
 * has an initiator (DCI) all to itself, so a peer that is slow or dead holds up nobody else.
 */
#ifndef RCX_DC_PARTS_H
#define RCX_DC_PARTS_H

#include "uct/ib/conn/conn.h"
#include "uct/ib/dc/route.h"

/* Stock works out its limits for the long address vector, whichever it uses. */
#define RCX_DC_SHORT_FORMAT                                                                        \
    ((rcx_wqe_format_t){RCX_SHORT_AV_SEGMENTS, RCX_BLUEFLAME_BBS,                                  \
                        RCX_LONG_AV_SEGMENTS - RCX_SHORT_AV_SEGMENTS})
#define RCX_DC_LONG_FORMAT ((rcx_wqe_format_t){RCX_LONG_AV_SEGMENTS, RCX_BLUEFLAME_BBS, 0})

typedef struct rcx_dc_conn rcx_dc_conn_t;

typedef struct {
    uct_ep_t public_part;
    rcx_dc_conn_t *conn; /* or the interface's `nobody` */
    rcx_av_local_t av;
    uint32_t flush_key;
    uint16_t atomic_offset;
    uint8_t pool;
    bool is_global : 1, was_acknowledged : 1, takes_packs : 1;

    /* What lasts from one connection to the next. One that has been touched knows better. */
    uint32_t fence_epoch; /* the last that it has obeyed */
    uint16_t credits;     /* before it must ask for more */
    bool wrote_remotely;

    rcx_av_global_t global[]; /* if it is */
} rcx_dc_ep_t;

_Static_assert(sizeof(rcx_dc_ep_t) <= 40, "an endpoint must take no more memory than stock's");

typedef struct rcx_dci_pool rcx_dci_pool_t;

struct rcx_dc_conn {
    /* All that a short post reads comes first. */
    rcx_av_t av;
    rcx_sq_t *fast_sq; /* the sender's, or a vacant one if the fast path has another format */

    rcx_conn_t common; /* it has no endpoint if it carries a grant, or that has been destroyed */
    rcx_dci_pool_t *pool;
    ucs_list_link_t link;
    ucs_list_link_t in_all;
    bool needs_verdict; /* a post has found that its pool can make no DCI */

    /* Its request for credits. */
    struct {
        uint64_t number; /* 0 unless one is unanswered */
        uint64_t due;    /* a tick */
        bool holds_up_a_post;
        ucs_list_link_t link;
    } request;
} __attribute__((aligned(RCX_CACHE_LINE)));

typedef struct {
    rcx_sq_t sq;
    rcx_dc_conn_t *conn; /* or NULL */
    /*
     * Nothing but the fast path has used it in this lease. Its connection then holds only what that
     * reads, and the endpoint keeps its own accounts, so passing both on to another costs little.
     */
    bool untouched;
    uint32_t first_budget; /* WQEBBs */
    uint64_t lent_at;      /* a position */
    ucs_list_link_t link;
    rcx_dci_pool_t *pool;
    rcx_qp_t qp;
    ucs_list_link_t in_all;
    unsigned number; /* in the order of their making */
} __attribute__((aligned(RCX_CACHE_LINE))) rcx_dci_t;

/* Initiators that are made alike. Each is in one of the three lists. */
struct rcx_dci_pool {
    ucs_list_link_t lent;  /* its holder keeps it until another needs it */
    ucs_list_link_t *hand; /* goes round `lent`, and is at the one that was lent last */
    ucs_list_link_t recalled, free;
    uint32_t count, limit;
    rcx_sq_t vacant; /* its waiters are the line */
};

/* A pool's index says how its initiators differ. */
enum {
    RCX_POOL_HAS_OTHER_FORMAT = 1 << 0, /* for routed peers of an interface with short vectors */
    RCX_POOL_HAS_FEWER_READS = 1 << 1,
    RCX_POOL_PER_PORT = 1 << 2, /* of a bond */
    RCX_DCI_POOLS = 8 * RCX_POOL_PER_PORT,

    RCX_DC_FEWER_READS = 16,
    RCX_DC_REQUEST_BUCKETS = 128
};

typedef struct {
    rcx_iface_t common;
    rcx_dc_conn_t nobody; /* stands for the connection of every endpoint that has none */
    rcx_handle_t dct;
    rcx_segment_t return_address;
    bool is_broken;

    rcx_dci_pool_t pools[RCX_DCI_POOLS];
    unsigned pool_count;
    ucs_list_link_t spoiled_dcis;

    struct {
        ucs_list_link_t used, spare, retired;
        uint32_t count; /* the ticker reads it */
    } conns;

    struct {
        /* An endpoint's count leaves out those that it spends after asking. */
        uint64_t kept_back;
        uint16_t endless; /* keeps that count from running out, without flow control */
        uint64_t requests;
        uint64_t next_due; /* a tick; the ticker reads it */
        ucs_list_link_t unanswered[RCX_DC_REQUEST_BUCKETS];
        rcx_neighbours_t neighbours; /* for grants */
    } credits;

    rcx_ticker_t ticker;
    uint64_t tick;
    struct rcx_dc_source *sources; /* of messages that arrive in fragments */
    rcx_address_t origin;          /* of the last message that was asked about */

    /* UCP creates endpoints from its own thread, beside progress. */
    pthread_mutex_t lock;
    rcx_neighbours_t neighbours;
    uint32_t endpoints;

    /* For onlookers. The lock covers these, which change only as memory is taken or freed. */
    ucs_list_link_t all_conns, all_dcis;
    unsigned dcis_made;
    bool is_in_vfs;
} rcx_dc_iface_t;

RCX_INLINE rcx_dc_iface_t *rcx_dc_iface_of(rcx_iface_t *iface)
{
    return rcx_container_of(iface, rcx_dc_iface_t, common);
}

RCX_INLINE rcx_dc_iface_t *rcx_dc_iface_receiving(rcx_rx_t *rx)
{
    return rcx_container_of(rx, rcx_dc_iface_t, common.rx);
}

RCX_INLINE rcx_dc_ep_t *rcx_dc_ep_of(uct_ep_h ep)
{
    return (rcx_dc_ep_t *)ep;
}

RCX_INLINE rcx_dc_iface_t *rcx_dc_ep_iface(const rcx_dc_ep_t *ep)
{
    return rcx_dc_iface_of(rcx_iface_of(ep->public_part.iface));
}

RCX_INLINE rcx_dc_conn_t *rcx_dc_conn_of(rcx_sender_t *sender)
{
    return rcx_container_of(sender, rcx_dc_conn_t, common.sender);
}

RCX_INLINE rcx_dc_iface_t *rcx_dc_conn_iface(const rcx_dc_conn_t *conn)
{
    return rcx_dc_iface_of(rcx_conn_iface(&conn->common));
}

/* A grant for it is ignored from now on. */
RCX_INLINE void rcx_dc_forget_request(rcx_dc_conn_t *conn)
{
    conn->request.number = 0;
    rcx_list_leave(&conn->request.link);
}

RCX_INLINE rcx_dci_t *rcx_dci_of(rcx_sq_t *sq)
{
    return rcx_container_of(sq, rcx_dci_t, sq);
}

/* NULL while it has none. */
RCX_INLINE rcx_dci_t *rcx_dc_conn_dci(const rcx_dc_conn_t *conn)
{
    return conn->common.sender.sq->vacant ? NULL : rcx_dci_of(conn->common.sender.sq);
}

RCX_INLINE rcx_dc_iface_t *rcx_dci_pool_iface(const rcx_dci_pool_t *pool)
{
    return rcx_container_of(pool->vacant.tx, rcx_dc_iface_t, common.tx);
}

RCX_INLINE unsigned rcx_dci_pool_index(const rcx_dci_pool_t *pool)
{
    return pool - rcx_dci_pool_iface(pool)->pools;
}

#endif
