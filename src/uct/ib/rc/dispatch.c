/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills an interface's table of operations. */
#include "uct/ib/rc/dispatch.h"

#include "uct/ib/rc/tags.h"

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

static ucs_status_t connect_without_lengths(uct_ep_h ep, const uct_device_addr_t *device_address,
                                            const uct_ep_addr_t *ep_address)
{
    return rcx_ep_connect(ep, device_address, ep_address, &(rcx_connect_params_t){0});
}

static int is_reachable(uct_iface_h iface, const uct_device_addr_t *device_address,
                        const uct_iface_addr_t *iface_address)
{
    rcx_reach_params_t params = {.given = RCX_REACH_DEVICE | RCX_REACH_IFACE,
                                 .device = device_address,
                                 .iface = iface_address};

    return rcx_iface_is_reachable(iface, &params);
}

static unsigned progress_once(uct_iface_h iface)
{
    return rcx_iface_of(iface)->progress(iface);
}

static void enable_progress(uct_iface_h tl_iface, unsigned flags)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);

    uct_base_iface_progress_enable_cb(&iface->base, iface->progress, flags);
}

const rcx_v2_calls_t rcx_v2_calls = {
    .estimate = rcx_iface_estimate,
    .invalidate = rcx_ep_invalidate,
    .connect = rcx_ep_connect,
    .is_reachable = rcx_iface_is_reachable,
    .is_connected = rcx_ep_is_connected,
};

void rcx_iface_control_ops(uct_iface_ops_t *ops)
{
    *ops = (uct_iface_ops_t){
        .iface_query = rcx_iface_query,
        .iface_get_address = rcx_iface_address,
        .iface_get_device_address = rcx_iface_device_address,
        .iface_is_reachable = is_reachable,
        .iface_progress = progress_once,
        .iface_progress_enable = enable_progress,
        .iface_progress_disable = uct_base_iface_progress_disable,
        .iface_event_fd_get = rcx_iface_event_fd,
        .iface_event_arm = rcx_iface_arm,
        .iface_flush = rcx_iface_flush,
        .iface_fence = rcx_iface_fence,
        .iface_close = rcx_iface_close,
        .ep_create = rcx_ep_create,
        .ep_get_address = rcx_ep_address,
        .ep_connect_to_ep = connect_without_lengths,
        .ep_pending_add = rcx_ep_pending_add,
        .ep_pending_purge = rcx_ep_pending_purge,
        .ep_flush = rcx_ep_flush,
        .ep_fence = rcx_ep_fence,
        .ep_check = rcx_ep_check,
        .ep_destroy = rcx_ep_destroy,
    };
    REFUSE_WITH(unsupported, ops->ep_get_short);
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
    REFUSE_WITH(unsupported, ops->ep_tag_rndv_cancel);
    REFUSE_WITH(unsupported, ops->ep_tag_rndv_request);
    REFUSE_WITH(unsupported, ops->iface_tag_recv_zcopy);
    REFUSE_WITH(unsupported, ops->iface_tag_recv_cancel);
}

typedef struct {
    rcx_installer_t *am, *rma, *atomics, *tags, *progress;
} data_path_t;

static data_path_t data_path_for(const rcx_plan_t *plan)
{
    (void)plan;
#ifdef __x86_64__
    if (plan->avx2)
        return (data_path_t){rcx_install_am_avx2, rcx_install_rma_avx2, rcx_install_atomics_avx2,
                             rcx_install_tags_avx2, rcx_install_progress_avx2};
#endif
    return (data_path_t){rcx_install_am_portable, rcx_install_rma_portable,
                         rcx_install_atomics_portable, rcx_install_tags_portable,
                         rcx_install_progress_portable};
}

void rcx_iface_choose_data_path(rcx_iface_t *iface)
{
    const rcx_plan_t *plan = &iface->plan;
    data_path_t path = data_path_for(plan);
    /* Only the careful pace counts and traces, which is why the others pay nothing for that. */
    rcx_pace_t pace =
        plan->counters || plan->trace ? RCX_PACE_CAREFUL : (rcx_pace_t)iface->mmio_mode;

    path.am(iface, pace);
    path.rma(iface, pace);
    path.atomics(iface, pace);
    path.progress(iface, pace);
    if (plan->tags != 0)
        path.tags(iface, pace);

    iface->receive = plan->tags == 0     ? rcx_receive
                     : plan->strides > 1 ? rcx_tags_receive_fragment
                                         : rcx_tags_receive;
    iface->progress =
        plan->tx.cq.compressed || plan->rx.cq.compressed ? rcx_iface_expand_and_poll : iface->poll;
    if (plan->fence_flag == 0) {
        iface->base.public_part.ops.ep_fence = ignore_ep_fence;
        iface->base.public_part.ops.iface_fence = ignore_iface_fence;
    }
}
