/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills an interface's table of operations. */
#include "uct/ib/iface/dispatch.h"

#include "uct/ib/iface/coalesce.h"
#include "uct/ib/iface/event.h"
#include "uct/ib/iface/progress.h"
#include "uct/ib/iface/query.h"
#include "uct/ib/proto/flush.h"

static ucs_status_t unsupported(void)
{
    return UCS_ERR_UNSUPPORTED;
}

static ssize_t unsupported_copy(void)
{
    return UCS_ERR_UNSUPPORTED;
}

/* For a slot that is called without its arguments being used. */
#define REFUSE_WITH(function, slot) (slot) = (typeof(slot))(void (*)(void))(function)

static ucs_status_t ignore_ep_fence(uct_ep_h ep, unsigned flags)
{
    (void)ep;
    (void)flags;
    return UCS_OK;
}

static ucs_status_t ignore_iface_fence(uct_iface_h iface, unsigned flags)
{
    (void)iface;
    (void)flags;
    return UCS_OK;
}

static ucs_status_t fence(uct_iface_h iface, unsigned flags)
{
    (void)flags;
    rcx_proto_fence(&rcx_iface_of(iface)->proto);
    return UCS_OK;
}

static ucs_status_t flush(uct_iface_h iface, unsigned flags, uct_completion_t *comp)
{
    return rcx_proto_flush(&rcx_iface_of(iface)->proto, flags, comp);
}

static int is_reachable(uct_iface_h iface, const uct_device_addr_t *device_address,
                        const uct_iface_addr_t *iface_address)
{
    rcx_reach_params_t params = {.given = RCX_REACH_DEVICE | RCX_REACH_IFACE,
                                 .device = device_address,
                                 .iface = iface_address};

    return rcx_iface_of(iface)->transport->v2.is_reachable(iface, &params);
}

static unsigned progress_once(uct_iface_h iface)
{
    return rcx_iface_of(iface)->path.progress(iface);
}

static void enable_progress(uct_iface_h tl_iface, unsigned flags)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);

    uct_base_iface_progress_enable_cb(&iface->base, iface->path.progress, flags);
}

void rcx_iface_common_ops(uct_iface_ops_t *ops)
{
    *ops = (uct_iface_ops_t){
        .iface_query = rcx_iface_query,
        .iface_is_reachable = is_reachable,
        .iface_progress = progress_once,
        .iface_progress_enable = enable_progress,
        .iface_progress_disable = uct_base_iface_progress_disable,
        .iface_event_fd_get = rcx_iface_event_fd,
        .iface_event_arm = rcx_iface_arm,
        .iface_flush = flush,
        .iface_fence = fence,
    };
    REFUSE_WITH(unsupported, ops->ep_get_short);
    REFUSE_WITH(unsupported, ops->ep_get_address);
    REFUSE_WITH(unsupported, ops->ep_connect_to_ep);
    REFUSE_WITH(unsupported, ops->ep_connect);
    REFUSE_WITH(unsupported, ops->ep_disconnect);
    REFUSE_WITH(unsupported, ops->cm_ep_conn_notify);
    REFUSE_WITH(unsupported, ops->iface_accept);
    REFUSE_WITH(unsupported, ops->iface_reject);

    /* Tag offload replaces these. */
    REFUSE_WITH(unsupported, ops->ep_tag_eager_short);
    REFUSE_WITH(unsupported_copy, ops->ep_tag_eager_bcopy);
    REFUSE_WITH(unsupported, ops->ep_tag_eager_zcopy);
    REFUSE_WITH(unsupported_copy, ops->ep_tag_rndv_zcopy);
    REFUSE_WITH(unsupported, ops->ep_tag_rndv_request);
    REFUSE_WITH(unsupported, ops->iface_tag_recv_zcopy);
    REFUSE_WITH(unsupported, ops->iface_tag_recv_cancel);
}

static void install_posts(rcx_iface_t *iface, const rcx_post_calls_t *posts,
                          const rcx_post_calls_t *gets)
{
    uct_iface_ops_t *ops = &iface->base.public_part.ops;
    bool adds = iface->limits.atomics64.fetch & UCS_BIT(UCT_ATOMIC_OP_ADD);

    iface->path.posts = posts;
    iface->path.notify_short = posts->notify_short;
    iface->path.notify_zcopy = posts->notify_zcopy;
    iface->limits.finish_atomic64 =
        iface->caps.atomics.host_order_64 ? posts->finish64_host_order : posts->finish64;
    ops->ep_am_short = posts->am_short;
    ops->ep_am_short_iov = posts->am_short_iov;
    ops->ep_am_bcopy = posts->am_bcopy;
    ops->ep_am_zcopy = posts->am_zcopy;
    ops->ep_put_short = posts->put_short;
    ops->ep_put_bcopy = posts->put_bcopy;
    ops->ep_put_zcopy = posts->put_zcopy;
    ops->ep_get_bcopy = gets->get_bcopy;
    ops->ep_get_zcopy = gets->get_zcopy;
    ops->ep_atomic32_post = posts->post32;
    ops->ep_atomic32_fetch = posts->fetch32;
    ops->ep_atomic_cswap32 = posts->cswap32;
    ops->ep_atomic64_post = adds ? posts->post64_adding : posts->post64;
    ops->ep_atomic64_fetch = adds ? posts->fetch64_adding : posts->fetch64;
    ops->ep_atomic_cswap64 = posts->cswap64;
    if (iface->tags == NULL) {
        REFUSE_WITH(unsupported, ops->ep_tag_rndv_cancel);
        return;
    }

    ops->ep_tag_eager_short = posts->eager_short;
    ops->ep_tag_eager_bcopy = posts->eager_bcopy;
    ops->ep_tag_eager_zcopy = posts->eager_zcopy;
    ops->ep_tag_rndv_request = posts->rendezvous_request;
    ops->ep_tag_rndv_zcopy = posts->rendezvous;
    ops->iface_tag_recv_zcopy = posts->tag_receive;
    ops->iface_tag_recv_cancel = posts->tag_cancel;
}

static void choose_by_width(rcx_iface_t *iface)
{
#ifdef __x86_64__
    if (iface->plan.avx2) {
        rcx_choose_progress_avx2(iface);
        iface->path.write_list = rcx_write_list_avx2;
        return;
    }
#endif
    rcx_choose_progress_portable(iface);
    iface->path.write_list = rcx_write_list_portable;
}

void rcx_iface_choose_data_path(rcx_iface_t *iface, rcx_notes_t *notes)
{
    const rcx_plan_t *plan = &iface->plan;
    const rcx_post_calls_t *const *by_mode =
        iface->transport->posting(plan)->posts[plan->avx2 ? RCX_WIDTH_AVX2 : RCX_WIDTH_PORTABLE];
    /* Only the slow path counts, traces and limits gets, which is why the rest pays nothing. */
    rcx_post_mode_t mode =
        iface->tx.observed ? RCX_POST_SLOW : (rcx_post_mode_t)iface->tx.mmio_mode;

    install_posts(iface, by_mode[mode],
                  by_mode[plan->get_bytes == INT64_MAX ? mode : RCX_POST_SLOW]);

    const char *lack = plan->coalesces ? rcx_iface_start_coalescing(iface) : NULL;
    if (lack != NULL)
        rcx_note_lack(notes, "COALESCE", &iface->port, lack, "n");
    choose_by_width(iface);
    iface->path.progress = plan->tx.cq.compressed || plan->rx.cq.compressed
                               ? rcx_iface_expand_and_poll
                               : iface->path.poll;
    if (plan->fence_flag == 0) {
        iface->base.public_part.ops.ep_fence = ignore_ep_fence;
        iface->base.public_part.ops.iface_fence = ignore_iface_fence;
    }
}
