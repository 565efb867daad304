/* SPDX-License-Identifier: BSD-3-Clause */
/* Adapts rcx_v2_calls_t to the table and the performance request of this UCX version. */
#include "uct/abi/v2.h"

/* The operations come in groups of short, bcopy and zcopy: AM, put, get, then eager tags. */
enum {
    OPERATION_PUT_ZCOPY = 5,
    OPERATION_GET_SHORT = 6,
    OPERATION_GET_ZCOPY = 8,
    GROUPED_OPERATIONS = 12,
    OPERATION_ATOMIC_FETCH = 14
};

struct rcx_perf_request {
    uint64_t wanted;
    unsigned operation;
    ucs_memory_type_t memory_types[2];
    ucs_sys_device_t sys_devices[2];
    double before_send, after_send, on_receive;
    uct_ppn_bandwidth_t bandwidth;
#if RCX_UCX_MINOR >= 19
    uct_ppn_bandwidth_t path_bandwidth;
#endif
    ucs_linear_func_t latency;
    size_t max_inflight_eps;
    uint64_t flags;
};

/* Bit numbers in `wanted`. */
enum {
    PERF_OPERATION = 0,
    PERF_BEFORE_SEND = 5,
    PERF_AFTER_SEND,
    PERF_ON_RECEIVE,
    PERF_BANDWIDTH,
#if RCX_UCX_MINOR >= 19
    PERF_PATH_BANDWIDTH,
#endif
    PERF_LATENCY,
    PERF_MAX_INFLIGHT_EPS,
    PERF_FLAGS
};

enum {
    SENDS_AND_RECEIVES_SHARE = 1 << 0
};

/* UCX 1.22 has lists of puts. Master has lists of gets too, and all that follows has moved. */
enum {
    KINDS_OF_LIST = RCX_UCX_MINOR >= 23 ? 2 : 1
};

struct rcx_v2_attributes {
    uint64_t wanted; /* a bit for each of the words below */
    size_t longest_lists[KINDS_OF_LIST];
    uint64_t flags; /* a bit for each kind of list */
};

ucs_status_t uct_iface_base_query_v2(uct_iface_h iface, rcx_v2_attributes_t *attributes);

static const rcx_v2_calls_t *calls_of(uct_iface_h iface)
{
    return ((rcx_uct_iface_t *)iface)->internal_ops->calls;
}

#if RCX_UCX_MINOR >= 22
static ucs_status_t query(uct_iface_h iface, rcx_v2_attributes_t *attributes)
{
    ucs_status_t status = uct_iface_base_query_v2(iface, attributes);

    for (unsigned kind = 0; status == UCS_OK && kind < KINDS_OF_LIST; kind++) {
        if (attributes->wanted >> kind & 1)
            attributes->longest_lists[kind] = calls_of(iface)->longest_list(iface);
        if (attributes->wanted >> KINDS_OF_LIST & 1)
            attributes->flags |= 1U << kind;
    }
    return status;
}
#endif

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

static bool wants(const rcx_perf_request_t *request, unsigned field)
{
    return request->wanted >> field & 1;
}

static rcx_payload_t payload_of(const rcx_perf_request_t *request)
{
    if (!wants(request, PERF_OPERATION))
        return RCX_PAYLOAD_INLINE;
    if (request->operation < GROUPED_OPERATIONS)
        return request->operation % 3;
    /* A fetching atomic waits for a CQE, as zero-copy does; a rendezvous sends only a header. */
    return request->operation == OPERATION_ATOMIC_FETCH ? RCX_PAYLOAD_ZERO_COPY
                                                        : RCX_PAYLOAD_INLINE;
}

static ucs_status_t estimate(uct_iface_h iface, rcx_perf_request_t *request)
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
#if RCX_UCX_MINOR >= 19
    if (wants(request, PERF_PATH_BANDWIDTH))
        request->path_bandwidth = answer.bandwidth.of_path;
#endif
    if (wants(request, PERF_LATENCY))
        request->latency = answer.latency;
    if (wants(request, PERF_MAX_INFLIGHT_EPS))
        request->max_inflight_eps = answer.max_inflight_eps;
    if (wants(request, PERF_FLAGS))
        request->flags = answer.wants_path_for_messages ? SENDS_AND_RECEIVES_SHARE : 0;
    return UCS_OK;
}

static ucs_status_t unsupported(void)
{
    return UCS_ERR_UNSUPPORTED;
}

static void no_vfs_entries(uct_iface_h iface)
{
    (void)iface;
}

void rcx_internal_ops_init(rcx_internal_ops_t *ops, const rcx_v2_calls_t *calls)
{
    *ops = (rcx_internal_ops_t){
        .estimate = estimate,
        .refresh_vfs = no_vfs_entries,
        .query_ep = unsupported,
        .invalidate = calls->invalidate,
        .connect = calls->connect,
        .is_reachable = calls->is_reachable,
        .is_connected = calls->is_connected,
        .get_device_ep = unsupported,
        .put_list = put_list,
        .get_list = get_list,
        .purge_outstanding = unsupported,
        .calls = calls,
    };
#if RCX_UCX_MINOR >= 22
    ops->query = query;
#elif RCX_UCX_MINOR >= 20
    ops->query = uct_iface_base_query_v2;
#endif
#if RCX_UCX_MINOR == 20
    ops->pack_memory_element = unsupported;
#endif
}

rcx_rating_t rcx_rating_of(uct_iface_h iface, bool for_gets, uct_ppn_bandwidth_t nominal)
{
    rcx_perf_request_t request = {
        .wanted = 1 << PERF_OPERATION | 1 << PERF_BANDWIDTH,
        .operation = for_gets ? OPERATION_GET_ZCOPY : OPERATION_PUT_ZCOPY,
    };

#if RCX_UCX_MINOR >= 19
    request.wanted |= 1 << PERF_PATH_BANDWIDTH;
#endif
    if (((rcx_uct_iface_t *)iface)->internal_ops->estimate(iface, &request) != UCS_OK)
        return (rcx_rating_t){nominal, nominal};
#if RCX_UCX_MINOR >= 19
    return (rcx_rating_t){request.bandwidth, request.path_bandwidth};
#else
    return (rcx_rating_t){request.bandwidth, request.bandwidth};
#endif
}
