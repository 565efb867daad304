/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes a node's UCT objects. */
#include "common/node.h"

#include "common/extensions.h"
#include "common/operation.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <sys/mman.h>

namespace
{

thread_local std::vector<Node *> open_nodes;
constexpr size_t xrc_srq_offset = 5; /* in an interface's address */

uct_ep_params_t endpoint_params(uct_iface_h iface, unsigned path_index)
{
    uct_ep_params_t params = {};
    params.field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_PATH_INDEX;
    params.iface = iface;
    params.path_index = path_index;
    return params;
}

} // namespace

Address Endpoint::address() const
{
    Address address = node->address();
    if (node->has(UCT_IFACE_FLAG_CONNECT_TO_IFACE))
        return address;
    address.ep.resize(node->attr.ep_addr_len);
    require_ok(uct_ep_get_address(handle, reinterpret_cast<uct_ep_addr_t *>(address.ep.data())));
    return address;
}

uint32_t Endpoint::qp_number() const
{
    uint32_t number = 0;
    const Address own = address();
    memcpy(&number, (own.ep.empty() ? own.iface : own.ep).data() + (on_xrc() ? xrc_srq_offset : 0),
           3);
    return le32toh(number);
}

void Endpoint::lose_peer()
{
    Address gone = peer->node->address();
    peer->destroy();
    if (!node->has(UCT_IFACE_FLAG_CONNECT_TO_IFACE))
        return;
    gone.iface[on_xrc() ? xrc_srq_offset + 2 : 1] ^= '\x80';
    destroy();
    require_ok(v2::connect(*this, gone));
    await_handshake();
}

void Endpoint::await_handshake() const
{
    if (!on_xrc() || !is_rcx(node->iface) ||
        std::count(open_nodes.begin(), open_nodes.end(), node) == 0)
        return;
    const Extensions rcx(node->iface);
    require_ok(retry([&] {
        uct_worker_progress(node->worker);
        return rcx.batch_start(handle);
    }));
    require_ok(rcx.batch_abort(handle));
}

void Endpoint::destroy()
{
    if (handle != nullptr)
        uct_ep_destroy(std::exchange(handle, nullptr));
}

void Endpoint::abandon()
{
    if (!is_rcx(node->iface))
        flush(handle, UCT_FLUSH_FLAG_CANCEL);
    destroy();
}

const std::vector<Node *> &Node::of_this_thread()
{
    return open_nodes;
}

ucs_status_t Node::open_md(const NodeOptions &options)
{
    const Device &device = devices().at(options.device);
    component = device.component;
    if (options.md_of != nullptr) {
        md = options.md_of->md;
        return UCS_OK;
    }

    uct_md_config_t *config;
    require_ok(uct_md_config_read(component, nullptr, nullptr, &config));
    /* Older versions cache registrations, which keeps a key valid beyond its range and life. */
    modify(config, {{"REG_METHODS", "direct"}});
    ucs_status_t status = modify(config, options.md_settings);
    if (status == UCS_OK)
        status = uct_md_open(component, device.md_name.c_str(), config, &md);
    uct_config_release(config);
    owns_md_ = status == UCS_OK;
    return status;
}

ucs_status_t Node::open_iface(const NodeOptions &options)
{
    uct_iface_params_t params = {};
    params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                        UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG |
                        UCT_IFACE_PARAM_FIELD_ERR_HANDLER_FLAGS;
    params.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device.tl_name = options.transport;
    params.mode.device.dev_name = devices().at(options.device).name.c_str();
    params.err_handler = report_error;
    params.err_handler_arg = this;
    if (options.adjust)
        options.adjust(params);

    uct_iface_config_t *config;
    ucs_status_t status =
        uct_md_iface_config_read(md, options.transport, nullptr, nullptr, &config);
    if (status != UCS_OK)
        return status;
    uct_iface_h opened = nullptr;
    status = modify(config, options.settings);
    if (status == UCS_OK)
        status = uct_iface_open(md, worker, &params, config, &opened);
    uct_config_release(config);
    if (status == UCS_OK)
        iface = opened;
    return status;
}

ucs_status_t Node::open(const NodeOptions &options)
{
    if (options.worker_of != nullptr) {
        worker = options.worker_of->worker;
    } else {
        require_ok(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async_));
        require_ok(uct_worker_create(async_, options.thread_mode, &worker));
    }
    ucs_status_t status = open_md(options);
    if (status == UCS_OK)
        status = open_iface(options);
    if (status != UCS_OK) {
        close();
        return status;
    }

    require_ok(uct_iface_query(iface, &attr));
    for (uint8_t id = 0; id < UCT_AM_ID_MAX; id++) {
        routes_[id] = {this, id};
        require_ok(uct_iface_set_am_handler(iface, id, deliver, &routes_[id], 0));
    }
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    open_nodes.push_back(this);
    return UCS_OK;
}

void Node::close()
{
    open_nodes.erase(std::remove(open_nodes.begin(), open_nodes.end(), this), open_nodes.end());
    on_error = nullptr;
    for (Endpoint &endpoint : endpoints)
        endpoint.destroy();
    if (iface != nullptr)
        uct_iface_close(std::exchange(iface, nullptr));
    if (async_ != nullptr) {
        uct_worker_destroy(worker);
        ucs_async_context_destroy(std::exchange(async_, nullptr));
    }
    for (const Span &span : std::exchange(registered_, {}))
        uct_md_mem_dereg(md, span.memh);
    for (const Span &span : std::exchange(mapped_, {}))
        munmap(span.data, span.length);
    if (std::exchange(owns_md_, false))
        uct_md_close(md);
}

ucs_status_t Node::try_add_endpoint(unsigned path_index)
{
    const uct_ep_params_t params = endpoint_params(iface, path_index);
    uct_ep_h handle = nullptr;
    ucs_status_t status =
        has(UCT_IFACE_FLAG_CONNECT_TO_IFACE) ? UCS_OK : uct_ep_create(&params, &handle);
    if (status == UCS_OK)
        endpoints.push_back({this, handle, nullptr, path_index});
    return status;
}

ucs_status_t v2::connect(Endpoint &endpoint, const Address &peer)
{
    if (!endpoint.node->has(UCT_IFACE_FLAG_CONNECT_TO_IFACE))
        return connect(endpoint.handle, peer);

    uct_ep_params_t params = endpoint_params(endpoint.node->iface, endpoint.path_index);
    params.field_mask |= UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
    params.dev_addr = reinterpret_cast<const uct_device_addr_t *>(peer.device.data());
    params.iface_addr = reinterpret_cast<const uct_iface_addr_t *>(peer.iface.data());
    return uct_ep_create(&params, &endpoint.handle);
}

Endpoint &Node::add_endpoint(unsigned path_index)
{
    require_ok(try_add_endpoint(path_index));
    return endpoints.back();
}

Address Node::address() const
{
    Address address;
    address.device.resize(attr.device_addr_len);
    address.iface.resize(attr.iface_addr_len);
    require_ok(uct_iface_get_device_address(
        iface, reinterpret_cast<uct_device_addr_t *>(address.device.data())));
    require_ok(
        uct_iface_get_address(iface, reinterpret_cast<uct_iface_addr_t *>(address.iface.data())));
    return address;
}

bool Node::reaches(const Address &peer) const
{
    return uct_iface_is_reachable(iface,
                                  reinterpret_cast<const uct_device_addr_t *>(peer.device.data()),
                                  reinterpret_cast<const uct_iface_addr_t *>(peer.iface.data()));
}

Span Node::allocate(size_t length, unsigned access)
{
    void *data = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        give_up("cannot map " + std::to_string(length) + " bytes");
    mapped_.push_back({static_cast<uint8_t *>(data), length});
    return register_memory(data, length, access);
}

Span Node::register_memory(void *data, size_t length, unsigned access)
{
    Span span = {static_cast<uint8_t *>(data), length};
    require_ok(uct_md_mem_reg(md, data, length, access, &span.memh));
    registered_.push_back(span);

    uint64_t packed[8] = {};
    uct_rkey_bundle_t bundle;
    require_ok(uct_md_mkey_pack(md, span.memh, packed));
    require_ok(uct_rkey_unpack(component, packed, &bundle));
    span.rkey = bundle.rkey; /* a plain value, which needs no release */
    return span;
}

void Node::deregister(const Span &span)
{
    registered_.erase(std::find_if(registered_.begin(), registered_.end(),
                                   [&](const Span &held) { return held.memh == span.memh; }));
    require_ok(uct_md_mem_dereg(md, span.memh));
}

ucs_status_t Node::deliver(void *route, void *data, size_t length, unsigned flags)
{
    auto [node, id] = *static_cast<Route *>(route);
    if (node->handlers[id])
        return node->handlers[id](data, length, flags);
    node->inbox.push_back({id, std::string(static_cast<char *>(data), length)});
    return UCS_OK;
}

ucs_status_t Node::report_error(void *node, uct_ep_h ep, ucs_status_t status)
{
    auto *self = static_cast<Node *>(node);
    for (Endpoint &endpoint : self->endpoints) {
        if (endpoint.handle != ep)
            continue;
        endpoint.errors.push_back(status);
        if (self->on_error)
            self->on_error(endpoint);
        return UCS_OK;
    }
    ADD_FAILURE() << "the error handler was called for an endpoint that does not exist";
    return UCS_OK;
}

Endpoint &connect(Node &from, Node &to, unsigned path_index)
{
    Endpoint &near = from.add_endpoint(path_index);
    Endpoint &far = to.add_endpoint(path_index);
    require_ok(v2::connect(near, far.address()));
    require_ok(v2::connect(far, near.address()));
    near.await_handshake();
    far.await_handshake();
    near.peer = &far;
    far.peer = &near;
    return near;
}
