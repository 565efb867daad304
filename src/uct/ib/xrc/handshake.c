/* SPDX-License-Identifier: BSD-3-Clause */
/* The two descriptors that UCX's event thread watches for an interface: datagrams, and a timer. */
#include "uct/ib/xrc/handshake.h"

#include "uct/ib/base/clock.h"
#include "uct/ib/conn/reach.h"
#include "uct/ib/xrc/session.h"

#include <errno.h>
#include <math.h>
#include <search.h>
#include <sys/timerfd.h>
#include <ucs/async/async_fwd.h>
#include <unistd.h>

#define FIRST_PAUSE_SECONDS     0.004 /* each is twice the last */
#define LONGEST_PAUSE_SECONDS   0.5
#define CREDIT_PATIENCE_SECONDS 2.0

_Static_assert(sizeof(rcx_xrc_datagram_t) <= RCX_UD_MAX_MESSAGE, "it is sent inline");

static rcx_xrc_ep_t *caller_of(rcx_xrc_call_t *call)
{
    return rcx_container_of(call, rcx_xrc_ep_t, call);
}

static void wake_by(rcx_xrc_iface_t *xrc, double time)
{
    if (xrc->timer_due != 0 && xrc->timer_due <= time)
        return;

    double wait = fmax(time - rcx_seconds(), FIRST_PAUSE_SECONDS / 2);
    xrc->timer_due = time;
    timerfd_settime(xrc->timer, 0, &(struct itimerspec){.it_value.tv_nsec = (long)(wait * 1e9)},
                    NULL);
}

static void send_question(rcx_xrc_ep_t *ep)
{
    rcx_xrc_datagram_t *question = &ep->call.question;

    rcx_ud_send(&rcx_xrc_ep_iface(ep)->ud, &ep->host->route, rcx_get24(ep->peer.ud_qpn), question,
                sizeof(*question));
    question->tries += question->tries != UINT8_MAX;
}

/* The token spreads the tries of those who started together. */
static void pause_call(rcx_xrc_iface_t *xrc, rcx_xrc_call_t *call, double now)
{
    double pause = fmin(ldexp(FIRST_PAUSE_SECONDS, call->question.tries), LONGEST_PAUSE_SECONDS);

    call->next_try = now + pause * (1 + (double)(call->token % 61) / 128);
    wake_by(xrc, call->next_try);
}

static void tell_worker(rcx_xrc_iface_t *xrc, rcx_xrc_call_t *call)
{
    rcx_list_join(&xrc->news, &call->in_news);
    rcx_xrc_alert_worker(xrc);
}

static rcx_xrc_call_t *find_call(rcx_xrc_iface_t *xrc, uint64_t token)
{
    rcx_xrc_call_t *const *found = tfind(&token, &xrc->callers, rcx_xrc_compare_keys);

    return found != NULL ? *found : NULL;
}

static void take_answer(rcx_xrc_iface_t *xrc, const rcx_xrc_datagram_t *answer, uint32_t ud_qpn)
{
    rcx_xrc_call_t *call = find_call(xrc, be64toh(answer->token));

    if (call == NULL || call->question.kind == 0 ||
        ud_qpn != rcx_get24(caller_of(call)->peer.ud_qpn) || answer->step != call->question.step)
        return;

    uint32_t request = be32toh(answer->request);
    call->deadline = rcx_seconds() + call->patience;
    if (answer->kind != RCX_XRC_ACCEPT ||
        !rcx_xrc_is_newer(be32toh(call->question.request), request))
        rcx_list_leave(&call->in_calls);
    if (answer->step == call->answer.step &&
        !rcx_xrc_is_newer(request, be32toh(call->answer.request)))
        return;
    call->answer = *answer;
    call->has_answer = true;
    tell_worker(xrc, call);
}

static void take_datagram(rcx_ud_queue_t *ud, const uint8_t *message, size_t length,
                          uint32_t ud_qpn)
{
    rcx_xrc_iface_t *xrc = rcx_container_of(ud, rcx_xrc_iface_t, ud);
    const rcx_xrc_datagram_t *datagram = (const rcx_xrc_datagram_t *)message;

    /* A later version may append to it. */
    if (length < sizeof(*datagram) || datagram->version != RCX_XRC_VERSION ||
        be32toh(datagram->to) != xrc->nonce || datagram->kind < RCX_XRC_CALL ||
        datagram->kind >= RCX_XRC_KINDS)
        ucs_debug("rcx: %s: dropped a stray datagram of %zu bytes from QP 0x%x",
                  xrc->common.port.name, length, ud_qpn);
    else if (datagram->kind < RCX_XRC_ACCEPT)
        rcx_xrc_serve_caller(xrc, datagram, ud_qpn);
    else
        take_answer(xrc, datagram, ud_qpn);
}

static void repeat_calls(rcx_xrc_iface_t *xrc)
{
    double now = rcx_seconds();
    uint64_t expiries;
    rcx_xrc_call_t *call;

    if (read(xrc->timer, &expiries, sizeof(expiries)) < 0)
        return;
    xrc->timer_due = 0;
    rcx_list_for_each(call, &xrc->calls, in_calls) {
        if (now < call->next_try) {
            wake_by(xrc, call->next_try);
        } else if (now < call->deadline) {
            send_question(caller_of(call));
            pause_call(xrc, call, now);
        } else {
            call->met_silence = true;
            rcx_list_leave(&call->in_calls);
            tell_worker(xrc, call);
        }
    }
}

static void on_event(int fd, ucs_event_set_types_t events, void *arg)
{
    rcx_xrc_iface_t *xrc = arg;

    (void)events;
    pthread_mutex_lock(&xrc->lock);
    /* Answers first, also for the timer: this process may have been stopped while they came. */
    rcx_ud_receive(&xrc->ud, take_datagram);
    if (fd == xrc->timer)
        repeat_calls(xrc);
    pthread_mutex_unlock(&xrc->lock);
}

ucs_status_t rcx_xrc_handshake_open(rcx_xrc_iface_t *xrc, rcx_fault_t *fault)
{
    xrc->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (xrc->timer < 0)
        return rcx_fail_call(fault, "timerfd_create", errno, (rcx_demand_t){0});
    return rcx_ud_open(&xrc->ud, &xrc->common.adapter, fault);
}

static ucs_status_t watch(rcx_xrc_iface_t *xrc, int fd)
{
    return ucs_async_set_event_handler(UCS_ASYNC_MODE_THREAD_SPINLOCK, fd, UCS_EVENT_SET_EVREAD,
                                       on_event, xrc, NULL);
}

ucs_status_t rcx_xrc_handshake_listen(rcx_xrc_iface_t *xrc, rcx_fault_t *fault)
{
    ucs_status_t status = watch(xrc, xrc->timer);

    if (status == UCS_OK && (status = watch(xrc, xrc->ud.channel->fd)) != UCS_OK)
        ucs_async_remove_handler(xrc->timer, 1);
    xrc->listens = status == UCS_OK;
    return xrc->listens
               ? UCS_OK
               : rcx_fail(fault, status, "UCX's event thread will not watch the handshake: %s",
                          ucs_status_string(status));
}

void rcx_xrc_handshake_close(rcx_xrc_iface_t *xrc)
{
    if (xrc->listens) {
        ucs_async_remove_handler(xrc->timer, 1);
        ucs_async_remove_handler(xrc->ud.channel->fd, 1);
    }
    pthread_mutex_lock(&xrc->lock);
    rcx_xrc_close_sessions(xrc);
    rcx_ud_close(&xrc->ud);
    if (xrc->timer >= 0)
        close(xrc->timer);
    pthread_mutex_unlock(&xrc->lock);
}

bool rcx_xrc_call_init(rcx_xrc_ep_t *ep)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);
    rcx_xrc_call_t *call = &ep->call;

    call->token = (uint64_t)xrc->nonce << 32 | ++xrc->serial;
    call->question = (rcx_xrc_datagram_t){.version = RCX_XRC_VERSION,
                                          .path_index = ep->path_index,
                                          .to = ep->peer.nonce,
                                          .token = htobe64(call->token)};
    rcx_address_pack(&xrc->common.port.address, call->question.port);
    ucs_list_head_init(&call->in_calls);
    ucs_list_head_init(&call->in_news);
    return tsearch(call, &xrc->callers, rcx_xrc_compare_keys) != NULL;
}

/* Needs the lock. */
static void start_call(rcx_xrc_ep_t *ep, rcx_xrc_kind_t kind, double patience, bool at_once)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);
    rcx_xrc_call_t *call = &ep->call;
    double now = rcx_seconds();

    call->question.kind = kind;
    call->question.tries = 0;
    call->question.request = htobe32(ep->credits.asked);
    call->question.messages = htobe64(ep->conn.sender.user.messages);
    call->met_silence = false;
    call->patience = patience;
    call->deadline = now + patience;
    rcx_list_join(&xrc->calls, &call->in_calls);
    pause_call(xrc, call, now);
    if (at_once)
        send_question(ep);
}

void rcx_xrc_call_to_join(rcx_xrc_ep_t *ep)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);
    rcx_xrc_datagram_t *question = &ep->call.question;

    pthread_mutex_lock(&xrc->lock);
    question->step = htobe32(be32toh(question->step) + 1);
    question->initiator = htobe32(ep->initiator->qp.handle.number);
    question->target = htobe32(ep->initiator->target);
    ep->call.has_answer = false;
    start_call(ep, RCX_XRC_CALL, xrc->common.plan.xrc.connect_timeout, true);
    pthread_mutex_unlock(&xrc->lock);
}

void rcx_xrc_call_for_credits(rcx_xrc_ep_t *ep, rcx_xrc_kind_t kind)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);

    pthread_mutex_lock(&xrc->lock);
    start_call(ep, kind, CREDIT_PATIENCE_SECONDS, kind == RCX_XRC_REST);
    pthread_mutex_unlock(&xrc->lock);
}

void rcx_xrc_hang_up(rcx_xrc_ep_t *ep)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);
    rcx_xrc_call_t *call = &ep->call;

    pthread_mutex_lock(&xrc->lock);
    if (tdelete(call, &xrc->callers, rcx_xrc_compare_keys) != NULL && call->question.kind != 0) {
        call->question.kind = RCX_XRC_CLOSE;
        send_question(ep);
    }
    rcx_list_leave(&call->in_calls);
    rcx_list_leave(&call->in_news);
    pthread_mutex_unlock(&xrc->lock);
}

rcx_xrc_ep_t *rcx_xrc_find_ep(rcx_xrc_iface_t *xrc, uint64_t token)
{
    pthread_mutex_lock(&xrc->lock);
    rcx_xrc_call_t *call = find_call(xrc, token);
    pthread_mutex_unlock(&xrc->lock);
    return call != NULL ? caller_of(call) : NULL;
}

void rcx_xrc_attend_to(rcx_xrc_ep_t *ep)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);

    pthread_mutex_lock(&xrc->lock);
    rcx_list_join(&xrc->news, &ep->call.in_news);
    pthread_mutex_unlock(&xrc->lock);
    rcx_task_add(&xrc->common.slow, RCX_TASK_LEND_QUEUES);
}

size_t rcx_xrc_count_news(rcx_xrc_iface_t *xrc)
{
    pthread_mutex_lock(&xrc->lock);
    size_t count = ucs_list_length(&xrc->news);
    pthread_mutex_unlock(&xrc->lock);
    return count;
}

rcx_xrc_ep_t *rcx_xrc_take_news(rcx_xrc_iface_t *xrc, rcx_xrc_news_t *news)
{
    rcx_xrc_call_t *call = NULL;

    pthread_mutex_lock(&xrc->lock);
    if (!rcx_list_is_empty(&xrc->news)) {
        call = rcx_list_take_first(&xrc->news, rcx_xrc_call_t, in_news);
        *news = (rcx_xrc_news_t){call->answer, call->has_answer, call->met_silence};
        call->has_answer = call->met_silence = false;
    }
    /* Progress from a callback of this endpoint must find the others. */
    if (!rcx_list_is_empty(&xrc->news))
        rcx_task_add(&xrc->common.slow, RCX_TASK_LEND_QUEUES);
    pthread_mutex_unlock(&xrc->lock);
    return call != NULL ? caller_of(call) : NULL;
}
