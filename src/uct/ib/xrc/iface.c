/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up the domain, the SRQ and the handshake, and joins XRC's parts to the common interface. */
#include "uct/ib/xrc/iface.h"

#include "uct/ib/conn/failure.h"
#include "uct/ib/conn/reach.h"
#include "uct/ib/conn/survey.h"
#include "uct/ib/iface/lists.h"
#include "uct/ib/iface/query.h"
#include "uct/ib/iface/vfs.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/xrc/credits.h"
#include "uct/ib/xrc/ep.h"
#include "uct/ib/xrc/failure.h"
#include "uct/ib/xrc/initiator.h"
#include "uct/ib/xrc/join.h"
#include "uct/ib/xrc/post.h"
#include "uct/ib/xrc/session.h"

#include <errno.h>
#include <sys/random.h>

enum {
    MOST_DOMAINS_TRIED = 8
};

static void init(rcx_iface_t *iface, uct_iface_ops_t *ops)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);
    ucs_list_link_t *lists[] = {&xrc->retired_initiators,
                                &xrc->retired_eps,
                                &xrc->busy_eps,
                                &xrc->eps,
                                &xrc->calls,
                                &xrc->news};

    xrc->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    xrc->timer = -1;
    for (size_t i = 0; i < RCX_COUNT_OF(lists); i++)
        ucs_list_head_init(lists[i]);
    rcx_xrc_add_ops(ops);
}

static ucs_status_t create_srq(rcx_iface_t *iface, rcx_fault_t *fault)
{
    rcx_xrc_domain_t *domain = &iface->adapter.xrc_domain;

    for (unsigned tried = 0; tried < MOST_DOMAINS_TRIED; tried++) {
        ucs_status_t status = rcx_xrc_domain_open(domain, iface->md.pd->context, fault);

        if (status == UCS_OK)
            status = rcx_rx_create_queues(&iface->rx, fault);
        if (status != UCS_OK || rcx_xrc_domain_claim(domain, iface->rx.srq.handle.number))
            return status;
        rcx_rx_destroy_queues(&iface->rx);
        rcx_xrc_domain_close(domain);
    }
    return rcx_fail(fault, UCS_ERR_IO_ERROR, "no XRC domain would take the number of its SRQ");
}

static void on_tick(rcx_ticker_t *ticker, uint64_t number)
{
    rcx_xrc_iface_t *xrc = rcx_container_of(ticker, rcx_xrc_iface_t, ticker);

    (void)number;
    if (__atomic_load_n(&xrc->has_busy_eps, __ATOMIC_RELAXED))
        rcx_task_add(&xrc->common.slow, RCX_TASK_TIMERS);
}

static ucs_status_t create_queues(rcx_iface_t *iface, rcx_fault_t *fault)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);

    if (getrandom(&xrc->nonce, sizeof(xrc->nonce), 0) != sizeof(xrc->nonce))
        return rcx_fail_call(fault, "getrandom", errno, (rcx_demand_t){0});
    rcx_xrc_credits_init(xrc);
    /* If UCX has no timer, the monitor says so. */
    xrc->ticker.on_tick = on_tick;
    rcx_ticker_start(&xrc->ticker);

    ucs_status_t status = create_srq(iface, fault);
    xrc->sessions.depth = iface->rx.srq.ring.depth;
    if (status == UCS_OK)
        status = rcx_xrc_try_an_initiator(xrc, fault);
    if (status == UCS_OK)
        status = rcx_xrc_handshake_open(xrc, fault);
    return status != UCS_OK ? status : rcx_xrc_handshake_listen(xrc, fault);
}

static void destroy_queues(rcx_iface_t *iface)
{
    rcx_ticker_stop(&rcx_xrc_iface_of(iface)->ticker);
    rcx_xrc_handshake_close(rcx_xrc_iface_of(iface));
}

static bool survey(rcx_iface_t *iface, rcx_survey_t *survey)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);
    rcx_xrc_ep_t *ep;

    if (pthread_mutex_trylock(&xrc->lock) != 0)
        return false;
    rcx_list_for_each(ep, &xrc->eps, link) {
        survey->endpoints++;
        rcx_conn_survey(&ep->conn, survey);
    }
    pthread_mutex_unlock(&xrc->lock);
    return true;
}

static void refresh_vfs(uct_iface_h tl_iface)
{
    rcx_vfs_add_reads(rcx_iface_of(tl_iface));
    rcx_vfs_add_cq(rcx_iface_of(tl_iface));
}

/* A CQE names the target, which all of a process's endpoints to this host share. */
static rcx_origin_t origin(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    (void)rx;
    (void)cqe;
    return (rcx_origin_t){NULL, NULL};
}

static const rcx_posting_t *posting(const rcx_plan_t *plan)
{
    static const rcx_posting_t only = {
        .format = RCX_XRC_FORMAT,
        .posts[RCX_WIDTH_PORTABLE] = {&rcx_xrc_bf_portable, &rcx_xrc_bf_mt_portable,
                                      &rcx_xrc_db_portable, &rcx_xrc_db_lock_portable,
                                      &rcx_xrc_slow_portable},
#ifdef __x86_64__
        /* The plain doorbells copy too little to gain from wider vectors. */
        .posts[RCX_WIDTH_AVX2] = {&rcx_xrc_bf_avx2, &rcx_xrc_bf_mt_avx2, &rcx_xrc_db_portable,
                                  &rcx_xrc_db_lock_portable, &rcx_xrc_slow_avx2},
#endif
    };

    (void)plan;
    return &only;
}

const rcx_transport_t rcx_xrc_transport = {
    .service = RCX_SERVICE_XRC,
    .iface_size = sizeof(rcx_xrc_iface_t),
    .posting = posting,
    .init = init,
    .create_queues = create_queues,
    .destroy_queues = destroy_queues,
    .destroy_eps = rcx_xrc_destroy_eps,
    .describe = rcx_xrc_describe,
    .v2 = {.estimate = rcx_iface_estimate,
           .invalidate = rcx_xrc_invalidate,
           .connect = rcx_refuse_to_connect,
           .is_reachable = rcx_xrc_is_reachable,
           .is_connected = rcx_xrc_ep_is_connected,
           .put_list = rcx_ep_put_list,
           .get_list = rcx_ep_get_list,
           .longest_list = rcx_iface_longest_list,
           .refresh_vfs = refresh_vfs},
    .survey = survey,
    .halt = rcx_xrc_halt,
    .finish_failure = rcx_finish_failure,
    .fail_all_eps = rcx_xrc_fail_all_eps,
    .reap_retired_eps = rcx_xrc_reap,
    .borrow_queue = rcx_xrc_ep_prepare,
    .lend_queues = rcx_xrc_serve_news,
    .run_timers = rcx_xrc_rest_idle_eps,
    .tx = {.resume = rcx_sender_resume, .failed = rcx_xrc_send_failed},
    .rx = {.take_fc_message = rcx_xrc_grant, .failed = rcx_xrc_receive_failed, .origin = origin},
    .sender = {.cancel = rcx_xrc_cancel,
               .rewind = rcx_conn_rewind,
               .ask_for_credits = rcx_xrc_ask_for_credits},
};
