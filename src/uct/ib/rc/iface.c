/* SPDX-License-Identifier: BSD-3-Clause */
/* Leads from UCT's calls down to an endpoint's parts, and from those back up to the endpoint. */
#include "uct/ib/rc/iface.h"

#include "uct/ib/conn/failure.h"
#include "uct/ib/conn/reach.h"
#include "uct/ib/iface/lists.h"
#include "uct/ib/iface/query.h"
#include "uct/ib/iface/queues.h"
#include "uct/ib/proto/flush.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/rc/connect.h"
#include "uct/ib/rc/failure.h"
#include "uct/ib/rc/onlookers.h"
#include "uct/ib/rc/post.h"
#include "uct/ib/tag/rendezvous.h"

static rcx_sender_t *sender_of(uct_ep_h ep)
{
    return &rcx_rc_ep_of(ep)->conn.sender;
}

static ucs_status_t ep_connect(uct_ep_h ep, const uct_device_addr_t *device_address,
                               const uct_ep_addr_t *ep_address)
{
    return rcx_rc_ep_connect(ep, device_address, ep_address, &(rcx_connect_params_t){0});
}

static ucs_status_t ep_pending_add(uct_ep_h ep, uct_pending_req_t *request, unsigned flags)
{
    (void)flags;
    return rcx_sender_add_pending(sender_of(ep), request);
}

static void ep_pending_purge(uct_ep_h ep, uct_pending_purge_callback_t purge, void *arg)
{
    rcx_sender_purge_pending(sender_of(ep), purge, arg);
}

static ucs_status_t ep_flush(uct_ep_h ep, unsigned flags, uct_completion_t *comp)
{
    return rcx_conn_flush(&rcx_rc_ep_of(ep)->conn, flags, comp);
}

static ucs_status_t ep_fence(uct_ep_h ep, unsigned flags)
{
    (void)flags;
    rcx_sender_fence(sender_of(ep));
    return UCS_OK;
}

static ucs_status_t ep_check(uct_ep_h ep, unsigned flags, uct_completion_t *comp)
{
    return rcx_sender_check(sender_of(ep), flags, comp);
}

static ucs_status_t ep_cancel_rendezvous(uct_ep_h ep, void *handle)
{
    rcx_rendezvous_cancel(rcx_iface_of(ep->iface)->tags, &rcx_rc_ep_of(ep)->conn.tag_peer,
                          (uintptr_t)handle);
    return UCS_OK;
}

static void init(rcx_iface_t *iface, uct_iface_ops_t *ops)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);

    rc->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ucs_list_head_init(&rc->endpoints);
    ucs_list_head_init(&rc->retired);

    ops->iface_get_address = rcx_rc_iface_address;
    ops->iface_get_device_address = rcx_device_address;
    ops->ep_create = rcx_rc_ep_create;
    ops->ep_get_address = rcx_rc_ep_address;
    ops->ep_connect_to_ep = ep_connect;
    ops->ep_pending_add = ep_pending_add;
    ops->ep_pending_purge = ep_pending_purge;
    ops->ep_flush = ep_flush;
    ops->ep_fence = ep_fence;
    ops->ep_check = ep_check;
    ops->ep_tag_rndv_cancel = ep_cancel_rendezvous;
    ops->ep_destroy = rcx_rc_ep_destroy;
}

static void take_fc_bits(rcx_rx_t *rx, const rcx_cqe_t *cqe, uint8_t bits)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_receiving(rx, cqe);

    if (ep != NULL && rcx_conn_state(&ep->conn) != RCX_EP_RETIRED)
        rcx_sender_take_fc_bits(&ep->conn.sender, bits);
}

static rcx_origin_t origin(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_receiving(rx, cqe);

    if (ep == NULL)
        return (rcx_origin_t){NULL, NULL};
    return (rcx_origin_t){rcx_conn_state(&ep->conn) != RCX_EP_RETIRED ? &ep->public_part : NULL,
                          &ep->conn.sender.peer.address};
}

static rcx_tag_peer_t *find_tag_peer(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_receiving(rx, cqe);

    return ep != NULL ? &ep->conn.tag_peer : NULL;
}

static rcx_fragments_t *find_fragments(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_receiving(rx, cqe);

    return ep != NULL ? &ep->fragments : NULL;
}

static void invalidate(rcx_sender_t *sender)
{
    rcx_conn_invalidate(rcx_conn_of(sender));
}

static ucs_status_t ep_invalidate(uct_ep_h ep)
{
    return rcx_conn_invalidate(&rcx_rc_ep_of(ep)->conn);
}

static bool peer_takes_packs(uct_ep_h ep)
{
    return rcx_sender_status(sender_of(ep)) == UCS_OK && rcx_rc_ep_of(ep)->qps.peer_takes_packs;
}

static ucs_status_t try_a_qp(rcx_iface_t *iface, rcx_fault_t *fault)
{
    rcx_adapter_t *adapter = &iface->adapter;
    rcx_qp_spec_t spec = rcx_iface_qp_spec(iface, &iface->tx.cq, iface->plan.ring_bbs);
    rcx_qp_t qp = {0};
    rcx_txwq_t txwq;
    ucs_status_t status = adapter->driver->create_qp(adapter, &qp, &spec, &txwq, fault);

    adapter->driver->destroy_qp(adapter, &qp);
    return status;
}

static const rcx_posting_t *posting(const rcx_plan_t *plan)
{
    static const rcx_posting_t only = {
        .format = RCX_RC_FORMAT,
        .posts[RCX_WIDTH_PORTABLE] = {&rcx_rc_bf_portable, &rcx_rc_bf_mt_portable,
                                      &rcx_rc_db_portable, &rcx_rc_db_lock_portable,
                                      &rcx_rc_slow_portable},
#ifdef __x86_64__
        .posts[RCX_WIDTH_AVX2] = {&rcx_rc_bf_avx2, &rcx_rc_bf_mt_avx2, &rcx_rc_db_avx2,
                                  &rcx_rc_db_lock_avx2, &rcx_rc_slow_avx2},
#endif
    };

    (void)plan;
    return &only;
}

const rcx_transport_t rcx_rc_transport = {
    .service = RCX_SERVICE_RC,
    .iface_size = sizeof(rcx_rc_iface_t),
    .posting = posting,
    .init = init,
    .create_queues = try_a_qp,
    .destroy_eps = rcx_rc_destroy_eps,
    .describe = rcx_rc_describe_addresses,
    .v2 = {.estimate = rcx_iface_estimate,
           .invalidate = ep_invalidate,
           .connect = rcx_rc_ep_connect,
           .is_reachable = rcx_rc_is_reachable,
           .is_connected = rcx_rc_ep_is_connected,
           .put_list = rcx_ep_put_list,
           .get_list = rcx_ep_get_list,
           .longest_list = rcx_iface_longest_list,
           .refresh_vfs = rcx_rc_refresh_vfs},
    .survey = rcx_rc_survey,
    .peer_takes_packs = peer_takes_packs,
    .halt = rcx_rc_halt,
    .finish_failure = rcx_finish_failure,
    .fail_all_eps = rcx_rc_fail_all_eps,
    .reap_retired_eps = rcx_rc_reap_retired_eps,
    .tx = {.resume = rcx_sender_resume, .failed = rcx_rc_send_failed},
    .rx = {.take_fc_bits = take_fc_bits, .failed = rcx_rc_receive_failed, .origin = origin},
    .sender = {.cancel = rcx_conn_cancel, .rewind = rcx_conn_rewind, .invalidate = invalidate},
    .tags = {.find_peer = find_tag_peer, .find_fragments = find_fragments},
};
