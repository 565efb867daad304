/* SPDX-License-Identifier: BSD-3-Clause */
/* One party to a test: a memory domain, a worker and an interface, and what is made on them. */
#ifndef RCX_TEST_NODE_H
#define RCX_TEST_NODE_H

#include "common/environment.h"
#include "common/memory.h"
#include "common/settings.h"
#include "common/v2.h"

#include <functional>
#include <list>

class Node;

struct NodeOptions {
    NodeOptions(Settings settings = {}) : settings(std::move(settings)) {}

    Settings settings;
    Settings md_settings;
    const char *transport = transport_name();
    size_t device = 0; /* an index into devices() */
    ucs_thread_mode_t thread_mode = UCS_THREAD_MODE_SINGLE;
    Node *md_of = nullptr;     /* shares that node's memory domain */
    Node *worker_of = nullptr; /* shares that node's worker */
    /* Last changes to the parameters of uct_iface_open. */
    std::function<void(uct_iface_params_t &)> adjust;
};

struct Endpoint {
    Node *node;
    uct_ep_h handle; /* on DC and XRC, null until it is connected */
    Endpoint *peer = nullptr;
    unsigned path_index = 0;
    std::vector<ucs_status_t> errors = {}; /* one for each call of the error handler */

    operator uct_ep_h() const { return handle; }
    Address address() const;
    uint32_t qp_number() const; /* on DC, of its node's DCT; on XRC, of its SRQ */
    /* Destroys the peer. Where that changes nothing, it is made anew to a DCT or SRQ that is gone.
     */
    void lose_peer();
    /* On XRC, its first request would else find no resources. Only its node's thread waits. */
    void await_handshake() const;
    void destroy();
    /* Destroys it with operations in flight, which stock survives only after cancelling them. */
    void abandon();
};

struct Message {
    uint8_t id;
    std::string bytes;
};

class Node
{
public:
    using Handler = std::function<ucs_status_t(void *data, size_t length, unsigned flags)>;

    Node() = default;
    Node(const Node &) = delete;
    ~Node() { close(); }

    /* A node is progressed by the thread that opened it, and must be closed there. */
    ucs_status_t open(const NodeOptions &options);
    void close();
    static const std::vector<Node *> &of_this_thread();

    ucs_status_t try_add_endpoint(unsigned path_index = 0);
    Endpoint &add_endpoint(unsigned path_index = 0);
    Address address() const;
    bool reaches(const Address &peer) const;
    bool is_roce() const { return (address().device[0] & 0x08) != 0; }
    bool has(uint64_t flags) const { return (attr.cap.flags & flags) == flags; }

    /* Zeroed pages, registered until the node closes. */
    Span allocate(size_t length, unsigned access = UCT_MD_MEM_ACCESS_ALL);
    Span register_memory(void *data, size_t length, unsigned access = UCT_MD_MEM_ACCESS_ALL);
    void deregister(const Span &span);

    uct_component_h component = nullptr;
    uct_md_h md = nullptr;
    uct_worker_h worker = nullptr;
    uct_iface_h iface = nullptr;
    uct_iface_attr_t attr = {};
    std::list<Endpoint> endpoints;

    bool polled = true;
    Handler handlers[UCT_AM_ID_MAX];
    std::vector<Message> inbox; /* the messages whose id has no handler */
    std::function<void(Endpoint &)> on_error;

private:
    struct Route {
        Node *node;
        uint8_t id;
    };

    ucs_status_t open_md(const NodeOptions &options);
    ucs_status_t open_iface(const NodeOptions &options);
    static ucs_status_t deliver(void *route, void *data, size_t length, unsigned flags);
    static ucs_status_t report_error(void *node, uct_ep_h ep, ucs_status_t status);

    Route routes_[UCT_AM_ID_MAX] = {};
    ucs_async_context_t *async_ = nullptr;
    bool owns_md_ = false;
    std::vector<Span> registered_;
    std::vector<Span> mapped_;
};

namespace v2
{

/* On DC and XRC, this is what creates it. */
ucs_status_t connect(Endpoint &endpoint, const Address &peer);

} // namespace v2

/* Connects a new endpoint of each node to the other's, and returns the first node's. */
Endpoint &connect(Node &from, Node &to, unsigned path_index = 0);

#endif
