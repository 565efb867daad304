/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A message that finds no receive buffer holds up its connection for every process of this host.
 * So each credit has a posted buffer behind it. Every sender gets the least window; the busy ones
 * share a quarter of the queue on top of that.
 */
#include "uct/ib/xrc/session.h"

#include "uct/ib/mlx5/dev/xrc_target.h"
#include "uct/ib/rx/poll.h"

#include <search.h>
#include <stdlib.h>

enum {
    REQUESTS_IN_FLIGHT = 2, /* they take receive entries too */
    WINDOW_GROWTH = 4,
    TRIES_BEFORE_INTRUDING = 7 /* so long, the worker has to make the queue deeper by itself */
};

typedef struct {
    uint64_t number;
    struct ibv_qp *handle;
    unsigned sessions;
} target_t;

typedef struct {
    uint64_t token;
    struct mlx5_wqe_av route;
    uint32_t ud_qpn;
    target_t *target;
    uint32_t extra;
    rcx_xrc_datagram_t answer; /* all that the two have agreed on */
} session_t;

static void *find(void *const *tree, uint64_t key)
{
    void *const *found = tfind(&key, tree, rcx_xrc_compare_keys);

    return found != NULL ? *found : NULL;
}

static bool has_flow_control(const rcx_xrc_iface_t *xrc)
{
    return xrc->common.plan.hard_credits != 0;
}

static uint32_t least_window(const rcx_xrc_iface_t *xrc)
{
    return has_flow_control(xrc) ? xrc->common.plan.xrc.least_window : 0;
}

/* Entries are posted again in batches, after a burst. */
static uint64_t entries_needed(const rcx_xrc_iface_t *xrc)
{
    return xrc->sessions.promised + xrc->common.plan.srq_batch + xrc->common.plan.rx.cq.burst;
}

static void set_extra(rcx_xrc_sessions_t *all, session_t *session, uint32_t extra)
{
    all->promised += (uint64_t)extra - session->extra;
    all->extra += (uint64_t)extra - session->extra;
    session->extra = extra;
}

static void send_answer(rcx_xrc_iface_t *xrc, const session_t *session)
{
    rcx_ud_send(&xrc->ud, &session->route, session->ud_qpn, &session->answer,
                sizeof(session->answer));
}

static void leave_target(rcx_xrc_sessions_t *all, target_t *target)
{
    if (target == NULL || --target->sessions != 0)
        return;
    tdelete(target, &all->targets, rcx_xrc_compare_keys);
    rcx_xrc_target_release(target->handle);
    free(target);
}

/* This process keeps a handle, so that the target outlives whichever process has made it. */
static rcx_xrc_kind_t join_target(rcx_xrc_iface_t *xrc, session_t *session,
                                  const rcx_xrc_datagram_t *call, const rcx_address_t *caller)
{
    const rcx_iface_t *iface = &xrc->common;
    rcx_xrc_target_spec_t spec = {rcx_path_to(&iface->port, caller, call->path_index),
                                  be32toh(call->initiator), iface->caps.max_reads,
                                  iface->plan.reliability.rnr_timer};
    struct ibv_qp *handle = NULL;
    rcx_fault_t fault;

    if (call->target != 0) {
        handle = rcx_xrc_target_open(&iface->adapter.xrc_domain, &spec, be32toh(call->target));
        if (handle == NULL)
            return RCX_XRC_GONE;
    } else if (rcx_xrc_target_create(&iface->adapter.xrc_domain, &iface->port, &spec, &handle,
                                     &fault) != UCS_OK) {
        ucs_error("rcx: %s: cannot accept a connection from %s: %s", iface->port.name,
                  rcx_address_text(caller).text, fault.text);
        return RCX_XRC_REFUSE;
    }

    target_t *target = find(&xrc->sessions.targets, handle->qp_num);
    if (target != NULL) {
        rcx_xrc_target_release(handle);
    } else {
        target = malloc(sizeof(*target));
        if (target != NULL)
            *target = (target_t){handle->qp_num, handle, 0};
        if (target == NULL ||
            tsearch(target, &xrc->sessions.targets, rcx_xrc_compare_keys) == NULL) {
            rcx_xrc_target_release(handle);
            free(target);
            return RCX_XRC_REFUSE;
        }
    }
    target->sessions++;
    session->target = target;
    session->answer.target = htobe32(target->number);
    return RCX_XRC_ACCEPT;
}

/* False if the caller had better ask again. */
static bool make_room(rcx_xrc_iface_t *xrc, unsigned tries)
{
    rcx_xrc_sessions_t *all = &xrc->sessions;
    uint32_t needed = rcx_min(entries_needed(xrc) + least_window(xrc) + REQUESTS_IN_FLIGHT,
                              xrc->common.plan.srq_depth);

    if (needed > all->depth && tries >= TRIES_BEFORE_INTRUDING)
        all->depth = rcx_max(all->depth, rcx_rx_deepen_from_outside(&xrc->common.rx));
    if (needed <= all->depth)
        return true;
    __atomic_store_n(&all->wanted_depth, needed, __ATOMIC_RELAXED);
    rcx_xrc_alert_worker(xrc);
    return false;
}

void rcx_xrc_deepen_queue(rcx_xrc_iface_t *xrc)
{
    if (__atomic_load_n(&xrc->sessions.wanted_depth, __ATOMIC_RELAXED) == 0)
        return;
    pthread_mutex_lock(&xrc->lock);
    xrc->sessions.depth = rcx_rx_deepen_to(&xrc->common.rx, xrc->sessions.wanted_depth);
    xrc->sessions.wanted_depth = 0;
    pthread_mutex_unlock(&xrc->lock);
}

static session_t *open_session(rcx_xrc_iface_t *xrc, const rcx_xrc_datagram_t *call,
                               const rcx_address_t *caller, uint32_t ud_qpn)
{
    rcx_path_t path = rcx_path_to(&xrc->common.port, caller, 0);
    session_t *session = make_room(xrc, call->tries) ? calloc(1, sizeof(*session)) : NULL;
    uint64_t window = has_flow_control(xrc) ? least_window(xrc) : (uint64_t)xrc->common.plan.window;
    rcx_fault_t fault;

    if (session == NULL)
        return NULL;
    session->token = be64toh(call->token);
    session->ud_qpn = ud_qpn;
    session->answer = (rcx_xrc_datagram_t){
        .version = RCX_XRC_VERSION,
        .to = htobe32(session->token >> 32),
        .token = call->token,
        .step = htobe32(be32toh(call->step) - 1),
        .request = call->request,
        .messages = htobe64(be64toh(call->messages) + window),
    };
    if (rcx_adapter_resolve(&xrc->common.adapter, &path.route, &session->route, &fault) != UCS_OK) {
        ucs_diag("rcx: %s: cannot answer %s: %s", xrc->common.port.name,
                 rcx_address_text(caller).text, fault.text);
    } else if (tsearch(session, &xrc->sessions.sessions, rcx_xrc_compare_keys) != NULL) {
        xrc->sessions.promised += least_window(xrc) + REQUESTS_IN_FLIGHT;
        return session;
    }
    free(session);
    return NULL;
}

static void close_session(rcx_xrc_iface_t *xrc, session_t *session)
{
    set_extra(&xrc->sessions, session, 0);
    xrc->sessions.promised -= least_window(xrc) + REQUESTS_IN_FLIGHT;
    leave_target(&xrc->sessions, session->target);
    tdelete(session, &xrc->sessions.sessions, rcx_xrc_compare_keys);
    free(session);
}

void rcx_xrc_close_sessions(rcx_xrc_iface_t *xrc)
{
    while (xrc->sessions.sessions != NULL)
        close_session(xrc, *(session_t **)xrc->sessions.sessions);
}

static bool read_caller(const rcx_xrc_iface_t *xrc, const rcx_xrc_datagram_t *call,
                        rcx_address_t *caller)
{
    rcx_fault_t fault;

    return rcx_address_unpack(call->port, sizeof(call->port), caller) == NULL &&
           rcx_path_check(&xrc->common.port, caller, &fault) == UCS_OK &&
           (be32toh(call->initiator) | be32toh(call->target)) >> 24 == 0;
}

void rcx_xrc_serve_caller(rcx_xrc_iface_t *xrc, const rcx_xrc_datagram_t *call, uint32_t ud_qpn)
{
    session_t *session = find(&xrc->sessions.sessions, be64toh(call->token));
    rcx_address_t caller;

    if (!read_caller(xrc, call, &caller) || (session != NULL && session->ud_qpn != ud_qpn))
        return;
    if (session == NULL && call->kind == RCX_XRC_CALL)
        session = open_session(xrc, call, &caller, ud_qpn);
    if (session == NULL)
        return;
    if (call->kind == RCX_XRC_CLOSE) {
        close_session(xrc, session);
        return;
    }

    rcx_xrc_datagram_t *answer = &session->answer;
    if (rcx_xrc_is_newer(be32toh(call->step), be32toh(answer->step))) {
        target_t *old = session->target;

        session->target = NULL;
        answer->step = call->step;
        answer->kind = join_target(xrc, session, call, &caller);
        leave_target(&xrc->sessions, old);
    }
    if (call->kind == RCX_XRC_REST &&
        rcx_xrc_is_newer(be32toh(call->request), be32toh(answer->request))) {
        set_extra(&xrc->sessions, session, 0);
        answer->request = call->request;
        answer->messages = htobe64(
            rcx_min(be64toh(answer->messages), be64toh(call->messages) + least_window(xrc)));
    }
    send_answer(xrc, session);
}

/* It takes at most half of what is free, so that some is always left for the next. */
static uint32_t next_extra(const rcx_xrc_iface_t *xrc, const session_t *session)
{
    const rcx_plan_t *plan = &xrc->common.plan;
    int64_t in_share = (int64_t)(plan->srq_depth / 4 - xrc->sessions.extra);
    int64_t in_queue = (int64_t)(plan->srq_depth - entries_needed(xrc));
    int64_t available = rcx_max(rcx_min(in_share, in_queue) + session->extra, 0);
    int64_t wish =
        rcx_min(plan->window, (int64_t)(least_window(xrc) + session->extra) * WINDOW_GROWTH);

    return rcx_min(wish - least_window(xrc), available / 2);
}

void rcx_xrc_grant(rcx_rx_t *rx, const rcx_cqe_t *cqe, const uint8_t *message, size_t length)
{
    rcx_xrc_iface_t *xrc = rcx_container_of(rx, rcx_xrc_iface_t, common.rx);
    const rcx_xrc_request_t *request = (const rcx_xrc_request_t *)message;

    if (length != sizeof(*request) || rcx_am_header(message) != RCX_FC_HARD_REQUEST) {
        rcx_rx_drop(rx, cqe, "it is not a request for credits as XRC makes them");
        return;
    }
    pthread_mutex_lock(&xrc->lock);

    session_t *session = find(&xrc->sessions.sessions, be64toh(request->token));
    if (session != NULL &&
        rcx_xrc_is_newer(be32toh(request->number), be32toh(session->answer.request))) {
        uint64_t floor = be64toh(request->messages) + least_window(xrc);
        /* What it has been granted cannot be taken back. */
        uint64_t limit =
            rcx_max(floor + next_extra(xrc, session), be64toh(session->answer.messages));

        set_extra(&xrc->sessions, session, rcx_min(limit - floor, xrc->common.plan.srq_depth));
        if (entries_needed(xrc) > xrc->sessions.depth)
            xrc->sessions.depth = rcx_rx_deepen_to(rx, rcx_min(entries_needed(xrc), UINT32_MAX));
        session->answer.request = request->number;
        session->answer.messages = htobe64(limit);
        send_answer(xrc, session);
    }
    pthread_mutex_unlock(&xrc->lock);
}
