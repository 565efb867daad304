/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of UCT's second API, which libuct exports but whose header UCX does not install. */
#ifndef RCX_TEST_V2_H
#define RCX_TEST_V2_H

#include <uct/api/uct.h>

#include <string>

/* Everything by which an endpoint is known to its peer. */
struct Address {
    std::string device;
    std::string iface;
    std::string ep;
};

namespace v2
{

constexpr unsigned flush_flag_remote = 2; /* UCX 1.14 */

/* Passes the lengths of the addresses where UCX can take them, which is from 1.14. */
ucs_status_t connect(uct_ep_h ep, const Address &peer);

enum class Scope {
    device,
    network,
};

struct Reachability {
    bool reachable;
    std::string why_not;
};

/* UCX 1.15. An empty interface address is left out. */
Reachability reachability(uct_iface_h iface, const Address &peer, Scope scope = Scope::network);

/* UCX 1.16. An empty endpoint address is left out. */
bool is_connected(uct_ep_h ep, const Address &peer);

/* Moves an endpoint to the error state. */
ucs_status_t invalidate(uct_ep_h ep);

struct Estimate {
    double send_pre_overhead;
    double send_post_overhead;
    double receive_overhead;
    double bandwidth;
    ucs_linear_func_t latency;
};

constexpr int operation_count = 15;
Estimate estimate(uct_iface_h iface, int operation);

} // namespace v2

#endif
