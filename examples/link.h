/* SPDX-License-Identifier: BSD-3-Clause */
/* What the examples share: an rc_mlx5 endpoint that is connected to itself. This is plain UCT. */
#ifndef EXAMPLES_LINK_H
#define EXAMPLES_LINK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uct/api/uct.h>

enum {
    PATIENCE_SECONDS = 20,
    ADDRESS_ROOM = 256
};

typedef struct {
    uct_component_h component;
    uct_md_h md;
    char port[UCT_DEVICE_NAME_MAX];
    ucs_async_context_t *async;
    uct_worker_h worker;
    uct_iface_h iface;
    uct_ep_h ep;
} link_t;

static void check(ucs_status_t status, const char *what)
{
    if (!UCS_STATUS_IS_ERR(status))
        return;
    fprintf(stderr, "%s: %s\n", what, ucs_status_string(status));
    exit(EXIT_FAILURE);
}

/* Opens the memory domain if it has a port with rc_mlx5. */
static int try_md(link_t *link, uct_component_h component, const char *name)
{
    uct_md_config_t *config;
    uct_tl_resource_desc_t *ports;
    unsigned count;

    check(uct_md_config_read(component, NULL, NULL, &config), "uct_md_config_read");
    check(uct_md_open(component, name, config, &link->md), "uct_md_open");
    uct_config_release(config);
    check(uct_md_query_tl_resources(link->md, &ports, &count), "uct_md_query_tl_resources");
    for (unsigned i = 0; i < count && link->component == NULL; i++) {
        if (strcmp(ports[i].tl_name, "rc_mlx5") == 0) {
            link->component = component;
            memcpy(link->port, ports[i].dev_name, sizeof(link->port));
        }
    }
    uct_release_tl_resource_list(ports);
    if (link->component == NULL)
        uct_md_close(link->md);
    return link->component != NULL;
}

static void find_port(link_t *link)
{
    uct_component_h *components;
    unsigned count;

    check(uct_query_components(&components, &count), "uct_query_components");
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME |
                                                   UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};

        check(uct_component_query(components[i], &attr), "uct_component_query");
        if (strcmp(attr.name, "ib") != 0 || attr.md_resource_count == 0)
            continue;

        uct_md_resource_desc_t mds[attr.md_resource_count];
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
        attr.md_resources = mds;
        check(uct_component_query(components[i], &attr), "uct_component_query");
        for (unsigned j = 0; j < sizeof(mds) / sizeof(mds[0]); j++) {
            if (try_md(link, components[i], mds[j].md_name))
                break;
        }
    }
    uct_release_component_list(components);
    check(link->component != NULL ? UCS_OK : UCS_ERR_NO_DEVICE, "looking for an rc_mlx5 port");
}

static void connect_to_self(link_t *link)
{
    uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {.tl_name = "rc_mlx5", .dev_name = link->port},
    };
    uct_iface_config_t *config;
    char device[ADDRESS_ROOM];
    char address[ADDRESS_ROOM];

    check(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &link->async), "async context");
    check(uct_worker_create(link->async, UCS_THREAD_MODE_SINGLE, &link->worker),
          "uct_worker_create");
    check(uct_md_iface_config_read(link->md, "rc_mlx5", NULL, NULL, &config), "reading settings");
    check(uct_iface_open(link->md, link->worker, &params, config, &link->iface), "uct_iface_open");
    uct_config_release(config);
    uct_iface_progress_enable(link->iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);

    uct_ep_params_t ep_params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE, .iface = link->iface};
    check(uct_ep_create(&ep_params, &link->ep), "uct_ep_create");
    check(uct_iface_get_device_address(link->iface, (uct_device_addr_t *)device), "device address");
    check(uct_ep_get_address(link->ep, (uct_ep_addr_t *)address), "uct_ep_get_address");
    check(uct_ep_connect_to_ep(link->ep, (uct_device_addr_t *)device, (uct_ep_addr_t *)address),
          "uct_ep_connect_to_ep");
}

static void await(const link_t *link, const unsigned *counter, unsigned value)
{
    time_t deadline = time(NULL) + PATIENCE_SECONDS;

    while (*counter < value) {
        uct_worker_progress(link->worker);
        check(time(NULL) < deadline ? UCS_OK : UCS_ERR_TIMED_OUT, "waiting for delivery");
    }
}

static void close_link(const link_t *link)
{
    uct_ep_destroy(link->ep);
    uct_iface_close(link->iface);
    uct_worker_destroy(link->worker);
    ucs_async_context_destroy(link->async);
    uct_md_close(link->md);
}

#endif
