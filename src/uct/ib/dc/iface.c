/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up the target and the pools of initiators, and joins DC's parts to the common interface. */
#include "uct/ib/dc/iface.h"

#include "uct/ib/conn/reach.h"
#include "uct/ib/dc/address.h"
#include "uct/ib/dc/credits.h"
#include "uct/ib/dc/dci.h"
#include "uct/ib/dc/ep.h"
#include "uct/ib/dc/failure.h"
#include "uct/ib/dc/lend.h"
#include "uct/ib/dc/onlookers.h"
#include "uct/ib/dc/post.h"
#include "uct/ib/dc/receive.h"
#include "uct/ib/iface/lists.h"
#include "uct/ib/iface/query.h"
#include "uct/ib/proto/lifecycle.h"

static void init(rcx_iface_t *iface, uct_iface_ops_t *ops)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);

    dc->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ucs_list_head_init(&dc->all_conns);
    ucs_list_head_init(&dc->all_dcis);
    ops->iface_get_address = rcx_dc_iface_address;
    ops->iface_get_device_address = rcx_device_address;
    ops->ep_create = rcx_dc_ep_create;
    rcx_dc_add_ep_ops(ops);
}

static void on_tick(rcx_ticker_t *ticker, uint64_t number)
{
    rcx_dc_iface_t *dc = rcx_container_of(ticker, rcx_dc_iface_t, ticker);

    (void)number;
    __atomic_fetch_add(&dc->tick, 1, __ATOMIC_RELAXED);
    if (rcx_dc_requests_are_due(dc) || rcx_dc_has_many_conns(dc))
        rcx_task_add(&dc->common.slow, RCX_TASK_TIMERS);
    if (rcx_dc_requests_are_due(dc))
        rcx_wakeup_ring(&dc->common.monitor.wakeup);
}

static void run_timers(rcx_iface_t *iface)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);

    rcx_task_drop(&iface->slow, RCX_TASK_TIMERS);
    if (rcx_dc_requests_are_due(dc))
        rcx_dc_repeat_requests(dc);
    rcx_dc_trim_conns(dc);
}

static void reap(rcx_iface_t *iface)
{
    rcx_dci_destroy_spoiled(rcx_dc_iface_of(iface));
    if (rcx_dc_reap_conns(rcx_dc_iface_of(iface)))
        rcx_task_drop(&iface->slow, RCX_TASK_RETIRED_EPS);
}

static ucs_status_t create_dct(rcx_dc_iface_t *dc, rcx_fault_t *fault)
{
    rcx_iface_t *iface = &dc->common;
    const rcx_plan_t *plan = &iface->plan;
    rcx_dct_spec_t spec = {
        .cq = &iface->rx.cq,
        .srq = &iface->rx.srq,
        .key = RCX_DC_KEY,
        .reliability = plan->reliability,
        .port = plan->dc.dct_port,
        .reverse_sl = plan->dc.reverse_sl,
        .scatters = plan->rx.scatter != 0,
        .matches_tags = plan->tags != 0,
        .full_handshake = plan->dc.dct_handshake,
    };
    ucs_status_t status =
        iface->adapter.driver->create_dct(&iface->adapter, &dc->dct, &spec, fault);
    struct {
        __be32 dct, reserved;
        __be64 key;
    } return_address = {htobe32(dc->dct.number), 0, htobe64(RCX_DC_KEY)};

    memcpy(&dc->return_address, &return_address, sizeof(dc->return_address));
    return status;
}

static ucs_status_t create_queues(rcx_iface_t *iface, rcx_fault_t *fault)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);

    rcx_dci_pools_init(dc);
    rcx_dc_conns_init(dc);
    rcx_dc_credits_init(dc);
    /* If UCX has no timer, the monitor says so. */
    dc->ticker.on_tick = on_tick;
    rcx_ticker_start(&dc->ticker);

    ucs_status_t status = rcx_dci_create(&dc->pools[0], fault);
    return status != UCS_OK ? status : create_dct(dc, fault);
}

static void destroy_queues(rcx_iface_t *iface)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);

    if (dc->pool_count == 0)
        return;
    rcx_ticker_stop(&dc->ticker);
    iface->adapter.driver->destroy_dct(&iface->adapter, &dc->dct);
    rcx_dci_pools_cleanup(dc);
    rcx_dc_conns_cleanup(dc);
    rcx_dc_forget_sources(dc);
    rcx_neighbours_cleanup(&dc->neighbours);
    rcx_neighbours_cleanup(&dc->credits.neighbours);
    dc->pool_count = 0;
}

#define POSTS(format, width)                                                                       \
    {                                                                                              \
        &rcx_dc_##format##_bf_##width, &rcx_dc_##format##_bf_mt_##width,                           \
            &rcx_dc_##format##_db_##width, &rcx_dc_##format##_db_lock_##width,                     \
            &rcx_dc_##format##_borrowing                                                           \
    }

static const rcx_posting_t *posting(const rcx_plan_t *plan)
{
    static const rcx_posting_t with_short_av = {
        .format = RCX_DC_SHORT_FORMAT,
        .posts[RCX_WIDTH_PORTABLE] = POSTS(short, portable),
#ifdef __x86_64__
        .posts[RCX_WIDTH_AVX2] = POSTS(short, avx2),
#endif
    };
    static const rcx_posting_t with_long_av = {
        .format = RCX_DC_LONG_FORMAT,
        .posts[RCX_WIDTH_PORTABLE] = POSTS(long, portable),
#ifdef __x86_64__
        .posts[RCX_WIDTH_AVX2] = POSTS(long, avx2),
#endif
    };

    return plan->dc.short_av ? &with_short_av : &with_long_av;
}

const rcx_transport_t rcx_dc_transport = {
    .service = RCX_SERVICE_DC,
    .iface_size = sizeof(rcx_dc_iface_t),
    .posting = posting,
    .init = init,
    .create_queues = create_queues,
    .destroy_queues = destroy_queues,
    .destroy_eps = rcx_dc_destroy_eps,
    .describe = rcx_dc_describe,
    .v2 = {.estimate = rcx_iface_estimate,
           .invalidate = rcx_dc_ep_invalidate,
           .connect = rcx_refuse_to_connect,
           .is_reachable = rcx_dc_is_reachable,
           .is_connected = rcx_dc_ep_is_connected,
           .put_list = rcx_ep_put_list,
           .get_list = rcx_ep_get_list,
           .longest_list = rcx_iface_longest_list,
           .refresh_vfs = rcx_dc_refresh_vfs},
    .survey = rcx_dc_survey,
    .peer_takes_packs = rcx_dc_peer_takes_packs,
    .halt = rcx_dc_halt,
    .finish_failure = rcx_finish_failure,
    .fail_all_eps = rcx_dc_fail_all_eps,
    .reap_retired_eps = reap,
    .borrow_queue = rcx_dc_ep_borrow,
    .lend_queues = rcx_dc_serve_lines,
    .run_timers = run_timers,
    .tx = {.resume = rcx_sender_resume,
           .failed = rcx_dc_send_failed,
           .advanced = rcx_dc_dci_advanced},
    .rx = {.take_fc_message = rcx_dc_take_fc_message,
           .failed = rcx_dc_receive_failed,
           .origin = rcx_dc_origin},
    .sender = {.cancel = rcx_conn_cancel,
               .rewind = rcx_dc_rewind,
               .ask_for_credits = rcx_dc_ask_for_credits},
    .tags = {.find_fragments = rcx_dc_find_fragments},
};
