/* SPDX-License-Identifier: BSD-3-Clause */
/* The posting functions of one transport, specialised for one post mode and vector width. */
#ifndef RCX_OPS_CALLS_H
#define RCX_OPS_CALLS_H

#include "uct/api/rcx.h"
#include "uct/ib/proto/sender.h"

/* A posting function rings in one MMIO mode, or takes the slow path, which serves them all. */
typedef enum {
    RCX_POST_BF = RCX_MMIO_BF_POST,
    RCX_POST_BF_MT = RCX_MMIO_BF_POST_MT,
    RCX_POST_DB = RCX_MMIO_DB,
    RCX_POST_DB_LOCK = RCX_MMIO_DB_LOCK,
    RCX_POST_SLOW,
    RCX_POST_MODES
} rcx_post_mode_t;

typedef struct {
    rcx_sender_t *(*sender_of)(uct_ep_h ep);
    /* These two may first find it a queue: for the fast path, and for the slow one. */
    rcx_sq_t *(*fast_queue_of)(uct_ep_h ep);
    rcx_sender_t *(*slow_sender_of)(uct_ep_h ep);
    bool (*open_pack)(uct_ep_h ep, rcx_open_pack_t *pack);

    uct_ep_am_short_func_t am_short;
    uct_ep_am_short_iov_func_t am_short_iov;
    uct_ep_am_bcopy_func_t am_bcopy;
    uct_ep_am_zcopy_func_t am_zcopy;

    uct_ep_put_short_func_t put_short;
    uct_ep_put_bcopy_func_t put_bcopy;
    uct_ep_put_zcopy_func_t put_zcopy;
    uct_ep_get_bcopy_func_t get_bcopy;
    uct_ep_get_zcopy_func_t get_zcopy;
    __typeof__(rcx_put_notify_short) *notify_short;
    __typeof__(rcx_put_notify_zcopy) *notify_zcopy;

    uct_ep_atomic32_post_func_t post32;
    uct_ep_atomic32_fetch_func_t fetch32;
    uct_ep_atomic_cswap32_func_t cswap32;
    uct_ep_atomic64_post_func_t post64, post64_adding; /* the second takes addition for granted */
    uct_ep_atomic64_fetch_func_t fetch64, fetch64_adding;
    uct_ep_atomic_cswap64_func_t cswap64;
    rcx_send_op_finish_t *finish64, *finish64_host_order;

    uct_ep_tag_eager_short_func_t eager_short;
    uct_ep_tag_eager_bcopy_func_t eager_bcopy;
    uct_ep_tag_eager_zcopy_func_t eager_zcopy;
    uct_ep_tag_rndv_request_func_t rendezvous_request;
    uct_ep_tag_rndv_zcopy_func_t rendezvous;
    uct_iface_tag_recv_zcopy_func_t tag_receive;
    uct_iface_tag_recv_cancel_func_t tag_cancel;
} rcx_post_calls_t;

/* The data path is compiled once for each vector width, and names what it exports by this. */
#ifdef RCX_BUILD_AVX2
#define RCX_FOR_WIDTH(name) name##_avx2
#else
#define RCX_FOR_WIDTH(name) name##_portable
#endif

#endif
