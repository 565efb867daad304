/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an XRC interface and its endpoints are made of.
 *
 * The endpoints to all processes of a host share one initiator, and so one send queue. Each joins
 * it by a handshake of its own, in which the peer takes a handle on the initiator's target, and
 * opens a session that keeps the endpoint's credits. UCX's event thread answers and repeats the
 * handshake's datagrams; the worker does all else.
 */
#ifndef RCX_XRC_PARTS_H
#define RCX_XRC_PARTS_H

#include "uct/ib/conn/conn.h"
#include "uct/ib/mlx5/dev/ud_queue.h"
#include "uct/ib/xrc/wire.h"

/* One WQEBB more than RC's, so that whatever fits inline there does here. */
#define RCX_XRC_FORMAT ((rcx_wqe_format_t){.prefix = 1, .max_bbs = RCX_BLUEFLAME_BBS + 1})

/* The adapter reads only the first word, so the rest can say whose request it is. */
typedef struct __attribute__((aligned(16), may_alias)) {
    __be32 srq;
    uint32_t reserved;
    uint64_t token;
} rcx_xrc_segment_t;

typedef struct rcx_xrc_initiator rcx_xrc_initiator_t;

/* The processes that one initiator reaches. */
typedef struct {
    struct {
        uint64_t domain;
        uint8_t port[RCX_ADDRESS_MAX_LENGTH + 1];
        uint64_t path_index;
    } key;
    struct mlx5_wqe_av route;
    rcx_xrc_initiator_t *initiator; /* for newcomers; or NULL */
    unsigned users;
} rcx_xrc_host_t;

struct rcx_xrc_initiator {
    rcx_sq_t sq;
    rcx_qp_t qp;
    rcx_xrc_host_t *host; /* NULL once it takes no newcomers */
    uint32_t target;      /* 0 until it is connected */
    ucs_list_link_t eps;
    bool is_retired;
    double deadline;
    ucs_list_link_t link; /* among the retired */

    /* What broke it. */
    rcx_cqe_t cqe;
    uint64_t position;
} __attribute__((aligned(RCX_CACHE_LINE)));

/* A request that a broken initiator never sent. */
typedef struct rcx_xrc_unsent {
    rcx_wqe_t wqe;
    struct rcx_xrc_unsent *next;
    unsigned ops; /* how many of those in the endpoint's own queue end with it */
} rcx_xrc_unsent_t;

typedef enum {
    RCX_XRC_IDLE,
    RCX_XRC_CALLING,
    RCX_XRC_REPLAYING, /* its unsent requests go first */
    RCX_XRC_JOINED,
    RCX_XRC_DOOMED, /* progress will fail it */
    RCX_XRC_ENDED
} rcx_xrc_stage_t;

/* An endpoint's side of the handshake. The interface's lock covers it. */
typedef struct {
    uint64_t token; /* first, so that a bare one serves as a key */
    rcx_xrc_datagram_t question, answer;
    bool has_answer, met_silence;
    double next_try, deadline, patience;
    ucs_list_link_t in_calls, in_news;
} rcx_xrc_call_t;

typedef struct {
    uint64_t limit;          /* the sender's own may lie before it, where it is to ask for more */
    uint32_t asked, granted; /* numbers of requests */
    uint64_t seen_messages;  /* at the last tick */
    ucs_list_link_t in_busy; /* it has asked since it last rested */
} rcx_xrc_credits_t;

typedef struct {
    ucs_status_t status;
    const rcx_xrc_initiator_t *initiator; /* if the request that broke that was its own */
    char *reason;                         /* else; NULL if memory ran out */
} rcx_xrc_doom_t;

typedef struct {
    uct_ep_t public_part;
    rcx_conn_t conn;
    rcx_xrc_segment_t prefix;
    rcx_xrc_stage_t stage;
    rcx_xrc_initiator_t *initiator;
    ucs_list_link_t in_initiator;
    rcx_sq_t own_sq; /* vacant; the sender's unless it has joined */
    rcx_xrc_unsent_t *unsent;
    rcx_xrc_credits_t credits;
    rcx_xrc_doom_t doom;
    rcx_xrc_host_t *host; /* from its first use */
    rcx_xrc_address_t peer;
    unsigned path_index;
    rcx_xrc_call_t call;
    ucs_list_link_t link;
} __attribute__((aligned(RCX_CACHE_LINE))) rcx_xrc_ep_t;

/* The endpoints that send to this interface. The lock covers it. */
typedef struct {
    void *sessions, *targets; /* trees of tsearch, as are the others */
    uint64_t promised;        /* receive entries that stand behind credits */
    uint64_t extra;           /* those of them beyond the least windows */
    uint32_t depth;           /* of the receive queue, at least */
    uint32_t wanted_depth;
} rcx_xrc_sessions_t;

typedef struct {
    rcx_iface_t common;
    uint32_t nonce;

    /* The worker's own. */
    void *hosts;
    ucs_list_link_t retired_initiators, retired_eps, busy_eps;
    rcx_ticker_t ticker;
    bool has_busy_eps; /* for the ticker */

    pthread_mutex_t lock; /* for the rest */
    ucs_list_link_t eps;
    uint32_t serial;
    rcx_ud_queue_t ud;
    void *callers;
    ucs_list_link_t calls; /* that wait for an answer */
    ucs_list_link_t news;  /* calls whose endpoints the worker must look at */
    int timer;
    double timer_due; /* 0 unless it is set */
    bool listens;
    rcx_xrc_sessions_t sessions;
} rcx_xrc_iface_t;

RCX_INLINE rcx_xrc_iface_t *rcx_xrc_iface_of(rcx_iface_t *iface)
{
    return rcx_container_of(iface, rcx_xrc_iface_t, common);
}

RCX_INLINE rcx_xrc_ep_t *rcx_xrc_ep_of(uct_ep_h ep)
{
    return (rcx_xrc_ep_t *)ep;
}

RCX_INLINE rcx_xrc_ep_t *rcx_xrc_ep_sending(rcx_sender_t *sender)
{
    return rcx_container_of(sender, rcx_xrc_ep_t, conn.sender);
}

RCX_INLINE rcx_xrc_iface_t *rcx_xrc_ep_iface(const rcx_xrc_ep_t *ep)
{
    return rcx_xrc_iface_of(rcx_iface_of(ep->public_part.iface));
}

/* For trees whose elements start with a 64-bit key. */
static inline int rcx_xrc_compare_keys(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

/* Has the next progress call serve the news. For any thread. */
static inline void rcx_xrc_alert_worker(rcx_xrc_iface_t *xrc)
{
    rcx_task_add(&xrc->common.slow, RCX_TASK_LEND_QUEUES);
    rcx_wakeup_ring(&xrc->common.monitor.wakeup);
}

#endif
