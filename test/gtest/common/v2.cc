/* SPDX-License-Identifier: BSD-3-Clause */
/* The argument layouts of the second API. Bit N of a mask stands for the Nth field after it. */
#include "common/v2.h"

#include "common/environment.h"
#include "common/guarded.h"
#include "common/wait.h"

#include <dlfcn.h>

namespace
{

template <typename Result, typename... Args> Result call(const char *name, Args... args)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    if (function == nullptr)
        give_up(std::string("this UCX has no ") + name);
    return reinterpret_cast<Result (*)(Args...)>(function)(args...);
}

} // namespace

namespace v2
{

ucs_status_t connect(uct_ep_h ep, const Address &peer)
{
    const Guarded device(peer.device), remote(peer.ep);
    if (!ucx_at_least(14))
        return uct_ep_connect_to_ep(ep, device.get<uct_device_addr_t>(),
                                    remote.get<uct_ep_addr_t>());
    struct {
        uint64_t mask;
        size_t device_length, ep_length;
    } params = {0b11, peer.device.size(), peer.ep.size()};
    return call<ucs_status_t>("uct_ep_connect_to_ep_v2", ep, device.get(), remote.get(), &params);
}

Reachability reachability(uct_iface_h iface, const Address &peer, Scope scope)
{
    constexpr uint64_t iface_fields = 0b1000010;
    const Guarded device(peer.device), remote(peer.iface);
    char why_not[512] = "";
    struct {
        uint64_t mask;
        const char *device, *iface;
        char *info;
        size_t info_length;
        Scope scope;
        size_t device_length, iface_length;
    } params = {0b1111111,       device.get(), remote.get(),       why_not,
                sizeof(why_not), scope,        peer.device.size(), peer.iface.size()};
    if (peer.iface.empty()) {
        params.mask &= ~iface_fields;
        params.iface = nullptr;
    }
    bool reachable = call<int>("uct_iface_is_reachable_v2", iface, &params) != 0;
    return {reachable, why_not};
}

bool is_connected(uct_ep_h ep, const Address &peer)
{
    struct {
        uint64_t mask;
        const char *device, *iface, *ep;
    } params = {0b011, peer.device.data(), peer.iface.data(), nullptr};
    if (!peer.ep.empty()) {
        params.mask = 0b111;
        params.ep = peer.ep.data();
    }
    return call<int>("uct_ep_is_connected", ep, &params) != 0;
}

ucs_status_t invalidate(uct_ep_h ep)
{
    const uint64_t no_fields = 0;
    if (ucx_at_least(21))
        return call<ucs_status_t>("uct_ep_invalidate", ep, &no_fields);
    return call<ucs_status_t>("uct_ep_invalidate", ep, 0U);
}

Estimate estimate(uct_iface_h iface, int operation)
{
    struct {
        uint64_t mask;
        int operation;
        ucs_memory_type_t memory_types[2];
        ucs_sys_device_t devices[2];
        double send_pre_overhead, send_post_overhead, receive_overhead;
        uct_ppn_bandwidth_t bandwidth;
#if UCT_VERNO_MINOR >= 19
        uct_ppn_bandwidth_t path_bandwidth;
#endif
        ucs_linear_func_t latency;
    } attr = {};
    attr.mask = ucx_at_least(19) ? 0b11111100111 : 0b1111100111;
    attr.operation = operation;
    /* A field that the transport leaves alone must not pass for an answer. */
    attr.send_pre_overhead = attr.send_post_overhead = attr.receive_overhead = attr.latency.c = -1;
    require_ok(call<ucs_status_t>("uct_iface_estimate_perf", iface, &attr));
    return {attr.send_pre_overhead, attr.send_post_overhead, attr.receive_overhead,
            attr.bandwidth.dedicated + attr.bandwidth.shared, attr.latency};
}

} // namespace v2
