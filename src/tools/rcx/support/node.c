/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker with one interface, and the endpoints that it connects. */
#include "tools/rcx/support/node.h"

#include "tools/rcx/support/outcome.h"

#include <dlfcn.h>
#include <string.h>

static ucs_status_t on_endpoint_error(void *arg, uct_ep_h ep, ucs_status_t status)
{
    struct node *node = arg;

    if (ep != node->doomed_ep) {
        fail(CONNECTION_FAILED ": %s", ucs_status_string(status));
    }
    node->doomed_ep = NULL;
    return UCS_OK;
}

void node_open_domain(struct domain *domain, enum transport transport, const char *device)
{
    if (!domain_open(domain, transport_uct_name(transport), device)) {
        if (transport_optional_service(transport) != NULL) {
            skip("the adapter has no %s", transport_optional_service(transport));
        }
        fail(NOT_OFFERED " %s on %s", transport_uct_name(transport),
             *device == '\0' ? "any port" : device);
    }
}

static const char *node_library(const struct node *node)
{
    Dl_info info;
    return dladdr((void *)node->iface->ops.iface_query, &info) != 0 ? info.dli_fname : "";
}

static void check_identity(const struct node *node, enum transport transport)
{
    const char *library = node_library(node);
    const bool is_rcx = strstr(basename(library), "rcx") != NULL;
    if (is_rcx && !transport_is_rcx(transport)) {
        fail("stock %s cannot be had: UCX loads %s by itself", transport_name(transport), library);
    }
    if (!is_rcx && transport_is_rcx(transport)) {
        fail(STOCK_STAYS " %s: %s serves it", transport_uct_name(transport), library);
    }
}

static void find_rcx_calls(struct node *node)
{
    void *library = dlopen(node_library(node), RTLD_LAZY | RTLD_NOLOAD);
    node->rcx = (struct rcx_calls){
        .batch_start = dlsym(library, "rcx_batch_start"),
        .batch_complete = dlsym(library, "rcx_batch_complete"),
        .batch_abort = dlsym(library, "rcx_batch_abort"),
        .set_notify_handler = dlsym(library, "rcx_iface_set_notify_handler"),
        .put_notify_short = dlsym(library, "rcx_put_notify_short"),
        .put_notify_zcopy = dlsym(library, "rcx_put_notify_zcopy"),
        .max_sgl_count = dlsym(library, "rcx_iface_max_sgl_count"),
        .put_sgl = dlsym(library, "rcx_put_sgl_zcopy"),
        .get_sgl = dlsym(library, "rcx_get_sgl_zcopy"),
        .window_create = dlsym(library, "rcx_window_create"),
        .window_destroy = dlsym(library, "rcx_window_destroy"),
        .window_bind = dlsym(library, "rcx_window_bind"),
        .window_invalidate = dlsym(library, "rcx_window_invalidate"),
        .am_short_invalidate = dlsym(library, "rcx_am_short_invalidate"),
        .revoked_key = dlsym(library, "rcx_iface_revoked_key"),
    };
}

ucs_status_t node_try_open(struct node *node, const struct domain *domain, enum transport transport,
                           const uct_iface_params_t *extra)
{
    require(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &node->async),
            "create an async context");
    require(uct_worker_create(node->async, UCS_THREAD_MODE_SINGLE, &node->worker),
            "create a worker");

    uct_iface_params_t params = extra != NULL ? *extra : (uct_iface_params_t){0};
    params.field_mask |= UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                         UCT_IFACE_PARAM_FIELD_RX_HEADROOM | UCT_IFACE_PARAM_FIELD_ERR_HANDLER |
                         UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG;
    params.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device.tl_name = transport_uct_name(transport);
    params.mode.device.dev_name = domain->device.text;
    params.err_handler = on_endpoint_error;
    params.err_handler_arg = node;
    node->doomed_ep = NULL;

    uct_iface_config_t *config;
    require(uct_md_iface_config_read(domain->md, params.mode.device.tl_name, NULL, NULL, &config),
            "read the transport's settings");
    const ucs_status_t status =
        uct_iface_open(domain->md, node->worker, &params, config, &node->iface);
    uct_config_release(config);
    if (status != UCS_OK) {
        uct_worker_destroy(node->worker);
        ucs_async_context_destroy(node->async);
        return status;
    }

    check_identity(node, transport);
    if (transport_is_rcx(transport)) {
        find_rcx_calls(node);
    }
    require(uct_iface_query(node->iface, &node->attr), "query the interface");
    uct_iface_progress_enable(node->iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    return UCS_OK;
}

void node_open(struct node *node, const struct domain *domain, enum transport transport,
               const uct_iface_params_t *extra)
{
    require(node_try_open(node, domain, transport, extra), "open the interface");
}

void node_close(struct node *node)
{
    uct_iface_close(node->iface);
    uct_worker_destroy(node->worker);
    ucs_async_context_destroy(node->async);
}

static bool connects_to_iface(const struct node *node)
{
    return node->attr.cap.flags & UCT_IFACE_FLAG_CONNECT_TO_IFACE;
}

uct_ep_h node_create_ep(const struct node *node, struct ep_address *address)
{
    if (node->attr.device_addr_len > sizeof(address->device) ||
        node->attr.ep_addr_len > sizeof(address->ep) ||
        node->attr.iface_addr_len > sizeof(address->ep)) {
        fail("the transport's addresses are longer than expected");
    }
    *address = (struct ep_address){0};
    require(uct_iface_get_device_address(node->iface, (uct_device_addr_t *)address->device),
            "get the port's address");
    if (connects_to_iface(node)) {
        require(uct_iface_get_address(node->iface, (uct_iface_addr_t *)address->ep),
                "get the interface's address");
        return NULL;
    }

    const uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE, .iface = node->iface};
    uct_ep_h ep;
    require(uct_ep_create(&params, &ep), "create an endpoint");
    require(uct_ep_get_address(ep, (uct_ep_addr_t *)address->ep), "get an endpoint's address");
    return ep;
}

void node_connect(const struct node *node, uct_ep_h *ep, const struct ep_address *peer)
{
    const uct_ep_params_t params = {
        .field_mask =
            UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR,
        .iface = node->iface,
        .dev_addr = (const uct_device_addr_t *)peer->device,
        .iface_addr = (const uct_iface_addr_t *)peer->ep,
    };
    require(connects_to_iface(node)
                ? uct_ep_create(&params, ep)
                : uct_ep_connect_to_ep(*ep, params.dev_addr, (const uct_ep_addr_t *)peer->ep),
            "connect an endpoint");
}

/* UCX 1.14 added the call, and installs no header for it. */
struct connect_params {
    uint64_t field_mask;
    size_t device_addr_length;
    size_t ep_addr_length;
};

bool node_connect_for_remote_flush(const struct node *node, uct_ep_h *ep,
                                   const struct ep_address *peer)
{
    enum {
        FIELD_EP_ADDR_LENGTH = 2,
        FLAGS_OFFSET = 7, /* in the address of an RC endpoint */
        HAS_FLUSH_KEY = 1,
    };
    ucs_status_t (*connect)(uct_ep_h, const void *, const void *, const struct connect_params *) =
        dlsym(RTLD_DEFAULT, "uct_ep_connect_to_ep_v2");
    if (connect == NULL || connects_to_iface(node)) {
        node_connect(node, ep, peer);
        return false;
    }
    const struct connect_params params = {.field_mask = FIELD_EP_ADDR_LENGTH,
                                          .ep_addr_length = node->attr.ep_addr_len};
    require(connect(*ep, peer->device, peer->ep, &params), "connect an endpoint");
    return params.ep_addr_length > FLAGS_OFFSET && (peer->ep[FLAGS_OFFSET] & HAS_FLUSH_KEY);
}

void node_connect_pair(const struct node nodes[2], uct_ep_h eps[2])
{
    struct ep_address addresses[2];
    eps[0] = node_create_ep(&nodes[0], &addresses[0]);
    eps[1] = node_create_ep(&nodes[1], &addresses[1]);
    node_connect(&nodes[0], &eps[0], &addresses[1]);
    node_connect(&nodes[1], &eps[1], &addresses[0]);
}
