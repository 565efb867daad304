/* SPDX-License-Identifier: BSD-3-Clause */
/* Adapts rcx_v2_calls_t to the table and the performance request of this UCX version. */
#include "uct/abi/v2.h"

#include "uct/abi/slots.h"

/* The operations come in groups of short, bcopy and zcopy: AM, put, get, then eager tags. */
enum {
    OPERATION_PUT_ZCOPY = 5,
    OPERATION_GET_SHORT = 6,
    OPERATION_GET_ZCOPY = 8,
    GROUPED_OPERATIONS = 12,
    OPERATION_ATOMIC_FETCH = 14
};

/* From 1.19 the bandwidth of a path comes before this part, and its bit before these bits. */
typedef struct {
    ucs_linear_func_t latency;
    size_t max_inflight_eps;
    uint64_t flags;
} perf_tail_t;

typedef struct {
    uint64_t wanted;
    unsigned operation;
    ucs_memory_type_t memory_types[2];
    ucs_sys_device_t sys_devices[2];
    double before_send, after_send, on_receive;
    uct_ppn_bandwidth_t bandwidth;
    union {
        perf_tail_t old_tail;
        struct {
            uct_ppn_bandwidth_t path_bandwidth;
            perf_tail_t tail;
        };
    };
} perf_request_t;

/* Bit numbers in `wanted`. */
enum {
    PERF_OPERATION = 0,
    PERF_BEFORE_SEND = 5,
    PERF_AFTER_SEND,
    PERF_ON_RECEIVE,
    PERF_BANDWIDTH,
    PERF_PATH_BANDWIDTH,
    PERF_LATENCY,
    PERF_MAX_INFLIGHT_EPS,
    PERF_FLAGS
};

typedef ucs_status_t estimate_t(uct_iface_h, perf_request_t *);

enum {
    SENDS_AND_RECEIVES_SHARE = 1 << 0
};

static const rcx_v2_calls_t *calls_of(uct_iface_h iface)
{
    return ((rcx_uct_iface_t *)iface)->internal_ops->calls;
}

/*
 * The attributes are words: a bit for each of those that follow, the longest list of each kind
 * that this libuct has calls for, and then a bit for each kind.
 */
static ucs_status_t query(uct_iface_h iface, uint64_t *attributes)
{
    ucs_status_t (*query_base)(uct_iface_h, uint64_t *) =
        dlsym(rcx_ucx.uct, "uct_iface_base_query_v2");
    unsigned kinds = (rcx_slot_of(RCX_CALL_PUT_LIST) != RCX_NO_SLOT) +
                     (rcx_slot_of(RCX_CALL_GET_LIST) != RCX_NO_SLOT);
    ucs_status_t status = query_base != NULL ? query_base(iface, attributes) : UCS_ERR_UNSUPPORTED;

    for (unsigned kind = 0; status == UCS_OK && kind < kinds; kind++) {
        if (attributes[0] >> kind & 1)
            attributes[1 + kind] = calls_of(iface)->longest_list(iface);
        if (attributes[0] >> kinds & 1)
            attributes[1 + kinds] |= 1U << kind;
    }
    return status;
}

static RCX_COLD ucs_status_t refuse_strides(void)
{
    ucs_error("rcx: a scatter-gather list cannot have counts or strides; nothing was posted");
    return UCS_ERR_UNSUPPORTED;
}

static ucs_status_t put_list(uct_ep_h ep, void *const *buffers, const size_t *lengths,
                             const uct_mem_h *memhs, const uint64_t *addresses,
                             const uct_rkey_t *rkeys, const size_t *repeats, const size_t *strides,
                             size_t count, uct_completion_t *comp)
{
    if (repeats != NULL || strides != NULL)
        return refuse_strides();
    return calls_of(ep->iface)->put_list(
        ep, &(rcx_sgl_t){buffers, lengths, memhs, addresses, rkeys, count}, comp);
}

static ucs_status_t get_list(uct_ep_h ep, void *const *buffers, const size_t *lengths,
                             const uct_mem_h *memhs, const uint64_t *addresses,
                             const uct_rkey_t *rkeys, const size_t *repeats, const size_t *strides,
                             size_t count, uct_completion_t *comp)
{
    if (repeats != NULL || strides != NULL)
        return refuse_strides();
    return calls_of(ep->iface)->get_list(
        ep, &(rcx_sgl_t){buffers, lengths, memhs, addresses, rkeys, count}, comp);
}

static uint64_t bit_of(unsigned field)
{
    if (rcx_release.layout.rates_paths || field < PERF_PATH_BANDWIDTH)
        return 1U << field;
    return field == PERF_PATH_BANDWIDTH ? 0 : 1U << (field - 1);
}

static bool wants(const perf_request_t *request, unsigned field)
{
    return request->wanted & bit_of(field);
}

static perf_tail_t *tail_of(perf_request_t *request)
{
    return rcx_release.layout.rates_paths ? &request->tail : &request->old_tail;
}

static rcx_payload_t payload_of(const perf_request_t *request)
{
    if (!wants(request, PERF_OPERATION))
        return RCX_PAYLOAD_INLINE;
    if (request->operation < GROUPED_OPERATIONS)
        return request->operation % 3;
    /* A fetching atomic waits for a CQE, as zero-copy does; a rendezvous sends only a header. */
    return request->operation == OPERATION_ATOMIC_FETCH ? RCX_PAYLOAD_ZERO_COPY
                                                        : RCX_PAYLOAD_INLINE;
}

static ucs_status_t estimate(uct_iface_h iface, perf_request_t *request)
{
    bool is_get = wants(request, PERF_OPERATION) && request->operation >= OPERATION_GET_SHORT &&
                  request->operation <= OPERATION_GET_ZCOPY;
    rcx_estimate_t answer;

    calls_of(iface)->estimate(iface, payload_of(request), is_get, &answer);
    if (wants(request, PERF_BEFORE_SEND))
        request->before_send = answer.before_send;
    if (wants(request, PERF_AFTER_SEND))
        request->after_send = answer.after_send;
    if (wants(request, PERF_ON_RECEIVE))
        request->on_receive = answer.on_receive;
    if (wants(request, PERF_BANDWIDTH))
        request->bandwidth = answer.bandwidth.whole;
    if (wants(request, PERF_PATH_BANDWIDTH))
        request->path_bandwidth = answer.bandwidth.of_path;
    if (wants(request, PERF_LATENCY))
        tail_of(request)->latency = answer.latency;
    if (wants(request, PERF_MAX_INFLIGHT_EPS))
        tail_of(request)->max_inflight_eps = answer.max_inflight_eps;
    if (wants(request, PERF_FLAGS))
        tail_of(request)->flags = answer.wants_path_for_messages ? SENDS_AND_RECEIVES_SHARE : 0;
    return UCS_OK;
}

static ucs_status_t unsupported(void)
{
    return UCS_ERR_UNSUPPORTED;
}

void rcx_internal_ops_init(rcx_internal_ops_t *ops, const rcx_v2_calls_t *calls)
{
    const rcx_slot_call_t ours[RCX_PRIVATE_CALLS] = {
        [RCX_CALL_QUERY] = (rcx_slot_call_t)query,
        [RCX_CALL_ESTIMATE] = (rcx_slot_call_t)estimate,
        [RCX_CALL_INVALIDATE] = (rcx_slot_call_t)calls->invalidate,
        [RCX_CALL_CONNECT] = (rcx_slot_call_t)calls->connect,
        [RCX_CALL_IS_REACHABLE] = (rcx_slot_call_t)calls->is_reachable,
        [RCX_CALL_IS_CONNECTED] = (rcx_slot_call_t)calls->is_connected,
        [RCX_CALL_PUT_LIST] = (rcx_slot_call_t)put_list,
        [RCX_CALL_GET_LIST] = (rcx_slot_call_t)get_list,
        [RCX_CALL_REFRESH_VFS] = (rcx_slot_call_t)calls->refresh_vfs,
    };

    ops->calls = calls;
    for (size_t slot = 0; slot < RCX_PRIVATE_SLOTS; slot++)
        ops->slots[slot] = (rcx_slot_call_t)unsupported;
    for (rcx_private_call_t call = 0; call < RCX_PRIVATE_CALLS; call++) {
        if (rcx_slot_of(call) != RCX_NO_SLOT && ours[call] != NULL)
            ops->slots[rcx_slot_of(call)] = ours[call];
    }
}

rcx_rating_t rcx_rating_of(uct_iface_h iface, bool for_gets, uct_ppn_bandwidth_t nominal)
{
    const rcx_slot_call_t *slots = ((rcx_uct_iface_t *)iface)->internal_ops->slots;
    perf_request_t request = {
        .wanted = bit_of(PERF_OPERATION) | bit_of(PERF_BANDWIDTH) | bit_of(PERF_PATH_BANDWIDTH),
        .operation = for_gets ? OPERATION_GET_ZCOPY : OPERATION_PUT_ZCOPY,
    };

    if (((estimate_t *)slots[rcx_slot_of(RCX_CALL_ESTIMATE)])(iface, &request) != UCS_OK)
        return (rcx_rating_t){nominal, nominal};
    return (rcx_rating_t){request.bandwidth, rcx_release.layout.rates_paths ? request.path_bandwidth
                                                                            : request.bandwidth};
}

static ucs_status_t query_dummy(uct_iface_h iface, uct_iface_attr_t *attr)
{
    (void)iface;
    attr->overhead = 1;
    attr->bandwidth = (uct_ppn_bandwidth_t){2, 3};
    attr->latency = ucs_linear_func_make(4, 5);
    return UCS_OK;
}

/* libuct's own estimate passes on what an interface says of itself. */
bool rcx_v2_estimates_fit(void)
{
    estimate_t *estimate_base = dlsym(rcx_ucx.uct, "uct_base_iface_estimate_perf");
    rcx_uct_iface_t dummy = {.public_part.ops.iface_query = query_dummy};
    perf_request_t request[2] = {{.wanted = bit_of(PERF_ON_RECEIVE) | bit_of(PERF_BANDWIDTH) |
                                            bit_of(PERF_LATENCY) | bit_of(PERF_MAX_INFLIGHT_EPS)}};

    /* The second is room for a longer one. */
    return estimate_base != NULL && estimate_base(&dummy.public_part, request) == UCS_OK &&
           request->on_receive == 1 && request->bandwidth.shared == 3 &&
           tail_of(request)->latency.c == 4 && tail_of(request)->max_inflight_eps == SIZE_MAX;
}
