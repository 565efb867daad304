/* SPDX-License-Identifier: BSD-3-Clause */
/* The second generation of UCT calls, which reach a transport through a private table. */
#ifndef RCX_ABI_V2_H
#define RCX_ABI_V2_H

#include "uct/abi/rating.h"
#include "uct/api/rcx.h"

/* The parameter structures only ever grew, and a mask bit guards each later field. */

enum {
    RCX_CONNECT_DEVICE_LENGTH = 1 << 0,
    RCX_CONNECT_EP_LENGTH = 1 << 1
};

typedef struct {
    uint64_t given;
    size_t device_length;
    size_t ep_length;
} rcx_connect_params_t;

enum {
    RCX_REACH_DEVICE = 1 << 0,
    RCX_REACH_IFACE = 1 << 1,
    RCX_REACH_REASON = 1 << 2,
    RCX_REACH_REASON_SIZE = 1 << 3,
    RCX_REACH_SCOPE = 1 << 4,
    RCX_REACH_DEVICE_LENGTH = 1 << 5,
    RCX_REACH_IFACE_LENGTH = 1 << 6
};

typedef struct {
    uint64_t given;
    const uct_device_addr_t *device;
    const uct_iface_addr_t *iface;
    char *reason;
    size_t reason_size;
    enum {
        RCX_SCOPE_DEVICE,
        RCX_SCOPE_NETWORK
    } scope;
    size_t device_length;
    size_t iface_length;
} rcx_reach_params_t;

enum {
    RCX_CONNECTED_DEVICE = 1 << 0,
    RCX_CONNECTED_IFACE = 1 << 1,
    RCX_CONNECTED_EP = 1 << 2
};

typedef struct {
    uint64_t given;
    const uct_device_addr_t *device;
    const uct_iface_addr_t *iface;
    const uct_ep_addr_t *ep;
} rcx_connected_params_t;

/* How the operation that UCP asks about moves its payload. */
typedef enum {
    RCX_PAYLOAD_INLINE,
    RCX_PAYLOAD_COPIED,
    RCX_PAYLOAD_ZERO_COPY
} rcx_payload_t;

typedef struct {
    double before_send, after_send, on_receive; /* seconds */
    rcx_rating_t bandwidth;
    ucs_linear_func_t latency;
    size_t max_inflight_eps;
    bool wants_path_for_messages; /* UCP then keeps bulk transfers off the first path */
} rcx_estimate_t;

/* The calls in a form that does not depend on the version. */
typedef struct {
    void (*estimate)(uct_iface_h, rcx_payload_t, bool is_get, rcx_estimate_t *);
    ucs_status_t (*invalidate)(uct_ep_h);
    ucs_status_t (*connect)(uct_ep_h, const uct_device_addr_t *, const uct_ep_addr_t *,
                            const rcx_connect_params_t *);
    int (*is_reachable)(uct_iface_h, const rcx_reach_params_t *);
    int (*is_connected)(uct_ep_h, const rcx_connected_params_t *);
    ucs_status_t (*put_list)(uct_ep_h, const rcx_sgl_t *, uct_completion_t *);
    ucs_status_t (*get_list)(uct_ep_h, const rcx_sgl_t *, uct_completion_t *);
    size_t (*longest_list)(uct_iface_h);
    void (*refresh_vfs)(uct_iface_h);
} rcx_v2_calls_t;

enum {
    RCX_PRIVATE_SLOTS = 32
};

typedef void (*rcx_slot_call_t)(void);

struct rcx_internal_ops {
    rcx_slot_call_t slots[RCX_PRIVATE_SLOTS]; /* in the order of this libuct */
    const rcx_v2_calls_t *calls;
};

/*
 * The table has changed in most versions, so rcx learns its order: it has each of libuct's calls
 * run on a dummy, and sees which slot answers. False if one that every version has is missing.
 */
bool rcx_v2_find_slots(void);

/* Whether libuct answers a performance request where this version's row expects it to. */
bool rcx_v2_estimates_fit(void);

void rcx_internal_ops_init(rcx_internal_ops_t *ops, const rcx_v2_calls_t *calls);

/* How another transport rates its interface. Where UCX cannot tell, `nominal` stands in. */
rcx_rating_t rcx_rating_of(uct_iface_h iface, bool for_gets, uct_ppn_bandwidth_t nominal);

#endif
