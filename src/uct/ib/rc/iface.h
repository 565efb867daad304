/* SPDX-License-Identifier: BSD-3-Clause */
/* An interface: one worker's use of one port. */
#ifndef RCX_RC_IFACE_H
#define RCX_RC_IFACE_H

#include "uct/abi/v2.h"
#include "uct/api/rcx.h"
#include "uct/ib/config/plan.h"
#include "uct/ib/mlx5/dev/monitor.h"
#include "uct/ib/rc/counters.h"
#include "uct/ib/rc/device_pool.h"
#include "uct/ib/rc/receive_pool.h"
#include "uct/ib/rc/send_cq.h"

#include <pthread.h>

/* Work for progress beyond its two CQs. While there is none, one test skips it all. */
typedef enum {
    RCX_CHORE_MORE_SEND_CQS = 1 << 0,
    RCX_CHORE_REFILL_RECEIVES = 1 << 1,
    RCX_CHORE_WAITING_EPS = 1 << 2,
    RCX_CHORE_RETIRED_EPS = 1 << 3,
    RCX_CHORE_DEVICE_DIED = 1 << 4,
    RCX_CHORE_STRANDED_TAGS = 1 << 5,
    RCX_CHORE_FAILING_EP = 1 << 15
} rcx_chore_t;

/* QP numbers have 24 bits; half choose a page of the table. */
enum {
    RCX_EP_PAGE_BITS = 12,
    RCX_EP_PAGE_SIZE = 1 << RCX_EP_PAGE_BITS
};

typedef struct rcx_tags rcx_tags_t;
typedef struct rcx_failure rcx_failure_t;

struct rcx_iface {
    rcx_uct_iface_t base;

    unsigned chores;
    rcx_completion_queue_t receive_cq;
    rcx_receive_queue_t srq;
    rcx_send_cq_t send_cq;
    rcx_pool_t records, replies, buffers, tag_buffers;
    rcx_pool_t *tag_pool;     /* one of the two before */
    rcx_pool_t *device_slots; /* without device memory, a pool that is always empty */
    uint32_t device_slot_size;
    uint32_t max_short_send; /* with the header */
    uint32_t max_short_put;
    uint32_t max_tag_zcopy;
    rcx_dma_t sink; /* takes the replies that nobody wants */
    int64_t get_bytes_left;
    uint64_t fence_epoch;
    rcx_plan_t plan;
    rcx_mmio_mode_t mmio_mode;

    /* The data path, as chosen at open. */
    ucs_callback_t progress;
    ucs_callback_t poll; /* what `progress` runs after it has expanded compressed CQEs */
    unsigned (*reap)(rcx_iface_t *, rcx_send_cq_t *);
    void (*receive)(rcx_iface_t *, rcx_cqe_t *);
    typeof(rcx_put_notify_short) *put_notify_short;
    typeof(rcx_put_notify_zcopy) *put_notify_zcopy;
    rcx_op_finish_t *finish_atomic64;
    rcx_notify_handler_t on_notify;
    void *on_notify_arg;

    struct {
        uint64_t post32, fetch32, post64, fetch64; /* a bit for each uct_atomic_op_t */
    } atomics;
    rcx_tags_t *tags;
    rcx_counters_t counters;

    /* Endpoints, by what they have or need. */
    ucs_list_link_t budgeted;     /* a budget, which a fence must revoke */
    ucs_list_link_t busy;         /* have posted since a flush last found them idle */
    ucs_list_link_t unsignalled;  /* may hold buffers behind requests that bring no CQE */
    ucs_list_link_t line;         /* wait for a resource of the interface, and are served in turn */
    ucs_list_link_t waiting;      /* for something that no event announces */
    rcx_ep_t *served;             /* from the line, right now */
    const rcx_failure_t *failure; /* the innermost that is under way */
    bool starved; /* a pool has run dry: there are no budgets, and all is signalled */
    unsigned open_batches;
    unsigned eps_owing; /* a flow-control message that had no room */

    /* UCP creates and connects endpoints from its own thread, beside progress. */
    pthread_mutex_t control_lock;
    ucs_list_link_t endpoints, retired;
    bool receives_posted;
    bool sends_armed;

    rcx_md_t md;
    rcx_md_facts_t facts;
    rcx_port_t port;
    rcx_caps_t caps;
    rcx_adapter_t adapter;
    rcx_receive_pool_t receive_pool;
    rcx_device_pool_t *device_pool;
    rcx_pool_t no_slots;
    rcx_internal_ops_t internal_ops;
    unsigned paths;
    bool publishes_flush_key;
    bool devx_refused;
    bool device_died;
    bool failing_all_eps;
    rcx_monitor_t monitor;

    rcx_wqe_t aside; /* where a WQE that may cross a ring's end is built */
    rcx_ep_t **ep_pages[RCX_EP_PAGE_SIZE];
};

RCX_INLINE rcx_iface_t *rcx_iface_of(uct_iface_h iface)
{
    return (rcx_iface_t *)iface;
}

/* NULL if the QP is gone. */
RCX_INLINE rcx_ep_t *rcx_iface_find_ep(const rcx_iface_t *iface, uint32_t qpn)
{
    return iface->ep_pages[qpn >> RCX_EP_PAGE_BITS][qpn % RCX_EP_PAGE_SIZE];
}

RCX_INLINE unsigned rcx_iface_chores(const rcx_iface_t *iface)
{
    return __atomic_load_n(&iface->chores, __ATOMIC_RELAXED);
}

static inline void rcx_iface_add_chore(rcx_iface_t *iface, rcx_chore_t chore)
{
    if (!(rcx_iface_chores(iface) & chore))
        __atomic_fetch_or(&iface->chores, chore, __ATOMIC_RELAXED);
}

static inline void rcx_iface_drop_chore(rcx_iface_t *iface, rcx_chore_t chore)
{
    __atomic_fetch_and(&iface->chores, ~chore, __ATOMIC_RELAXED);
}

/* iface.c */
ucs_status_t rcx_iface_open(uct_md_h md, uct_worker_h worker, const uct_iface_params_t *params,
                            const uct_iface_config_t *config, uct_iface_h *opened);
void rcx_iface_close(uct_iface_h tl_iface);

RCX_INLINE bool rcx_is_our_iface(uct_iface_h iface)
{
    return iface->ops.iface_close == rcx_iface_close;
}

/* queues.c */
ucs_status_t rcx_iface_open_queues(rcx_iface_t *iface, const uct_iface_params_t *params,
                                   const rcx_settings_t *settings, rcx_fault_t *fault);
void rcx_iface_close_queues(rcx_iface_t *iface);
rcx_qp_spec_t rcx_iface_qp_spec(const rcx_iface_t *iface, const rcx_send_cq_t *cq, uint32_t blocks);
/* Words the failure of a pool to get its first buffers, of which libucs gives no reason. */
ucs_status_t rcx_iface_fail_pool(const rcx_iface_t *iface, const char *what,
                                 const rcx_uct_pool_config_t *pool, size_t buffer_size,
                                 rcx_fault_t *fault);
/* These two need the control lock. Receives are posted when the first endpoint needs them. */
ucs_status_t rcx_iface_seat_ep(rcx_iface_t *iface, rcx_send_cq_t **cq, rcx_fault_t *fault);
ucs_status_t rcx_iface_post_receives(rcx_iface_t *iface, rcx_fault_t *fault);

/* dispatch.c */
void rcx_iface_control_ops(uct_iface_ops_t *ops);
void rcx_iface_choose_data_path(rcx_iface_t *iface);
extern const rcx_v2_calls_t rcx_v2_calls;

/* query.c */
void rcx_iface_set_limits(rcx_iface_t *iface);
ucs_status_t rcx_iface_query(uct_iface_h tl_iface, uct_iface_attr_t *attr);
void rcx_iface_estimate(uct_iface_h tl_iface, rcx_payload_t payload, rcx_estimate_t *estimate);

/* chores.c */
unsigned rcx_iface_do_chores(rcx_iface_t *iface);
void rcx_iface_expand_cqs(rcx_iface_t *iface);
unsigned rcx_iface_expand_and_poll(void *arg);

/* event.c */
ucs_status_t rcx_iface_event_fd(uct_iface_h tl_iface, int *fd);
ucs_status_t rcx_iface_arm(uct_iface_h tl_iface, unsigned events);

/* receive.c */
/* Any receive CQE of an interface without tag matching. */
void rcx_receive(rcx_iface_t *iface, rcx_cqe_t *cqe);

void rcx_iface_refill_receives(rcx_iface_t *iface);

/* A received payload, in its buffer or in the CQE. */
typedef struct {
    uint8_t *data;
    uint32_t length;
    uint32_t stride;
    unsigned flags; /* UCT_CB_PARAM_FLAG_DESC if a handler may keep it */
} rcx_arrival_t;

RCX_INLINE rcx_arrival_t rcx_arrival_of(rcx_iface_t *iface, rcx_cqe_t *cqe, uint32_t length,
                                        uint32_t stride)
{
    if (rcx_cqe_has_data(cqe))
        return (rcx_arrival_t){rcx_cqe_data(cqe), length, stride, 0};
    return (rcx_arrival_t){rcx_srq_buffer(&iface->srq.ring, rcx_cqe_counter(cqe), stride), length,
                           stride, UCT_CB_PARAM_FLAG_DESC};
}

/* None of these releases the ring entry. */
void rcx_receive_am(rcx_iface_t *iface, const rcx_cqe_t *cqe, rcx_arrival_t arrival);
void rcx_receive_notification(rcx_iface_t *iface, const rcx_cqe_t *cqe, uint32_t length);
void rcx_receive_keep(rcx_iface_t *iface, const rcx_cqe_t *cqe, uint32_t stride,
                      size_t header_size);
RCX_PRINTF(3) void rcx_receive_drop(rcx_iface_t *iface, const rcx_cqe_t *cqe, const char *why, ...);

#endif
