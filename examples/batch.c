/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends a batch of active messages and a notifying put to an endpoint that is connected to itself.
 *
 *     cc -o batch batch.c $(pkg-config --cflags --libs rcx)
 *     rcx run -- ./batch
 */
#include <rcx/rcx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    AM_ID = 1,
    BATCH = 32,
    IMMEDIATE = 0xc0ffee,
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

static unsigned messages;
static unsigned notifications;
static char target[32];

static void check(ucs_status_t status, const char *what)
{
    if (status == UCS_OK)
        return;
    fprintf(stderr, "%s: %s\n", what, ucs_status_string(status));
    exit(EXIT_FAILURE);
}

static ucs_status_t on_message(void *arg, void *data, size_t length, unsigned flags)
{
    (void)arg, (void)data, (void)length, (void)flags;
    messages++;
    return UCS_OK;
}

static void on_notify(void *arg, uct_ep_h ep, uint32_t immediate, size_t length)
{
    (void)arg, (void)ep;
    printf("notified with 0x%x of %zu bytes: %s\n", immediate, length, target);
    notifications++;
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

static void send_batches(const link_t *link)
{
    check(uct_iface_set_am_handler(link->iface, AM_ID, on_message, NULL, 0), "setting a handler");

    /* Nobody sees an aborted batch. */
    check(rcx_batch_start(link->ep), "rcx_batch_start");
    check(uct_ep_am_short(link->ep, AM_ID, 0, NULL, 0), "uct_ep_am_short");
    check(rcx_batch_abort(link->ep), "rcx_batch_abort");

    check(rcx_batch_start(link->ep), "rcx_batch_start");
    for (uint64_t i = 0; i < BATCH; i++)
        check(uct_ep_am_short(link->ep, AM_ID, i, NULL, 0), "uct_ep_am_short");
    check(rcx_batch_complete(link->ep), "rcx_batch_complete");
    await(link, &messages, BATCH);
}

static void put_and_notify(const link_t *link)
{
    static const char greeting[] = "hello";
    char packed[ADDRESS_ROOM];
    uct_rkey_bundle_t key;
    uct_mem_h memh;

    check(uct_md_mem_reg(link->md, target, sizeof(target), UCT_MD_MEM_ACCESS_ALL, &memh),
          "uct_md_mem_reg");
    check(uct_md_mkey_pack(link->md, memh, packed), "uct_md_mkey_pack");
    check(uct_rkey_unpack(link->component, packed, &key), "uct_rkey_unpack");

    check(rcx_iface_set_notify_handler(link->iface, on_notify, NULL), "setting a notify handler");
    check(rcx_put_notify_short(link->ep, greeting, sizeof(greeting), (uintptr_t)target, key.rkey,
                               IMMEDIATE),
          "rcx_put_notify_short");
    await(link, &notifications, 1);

    uct_rkey_release(link->component, &key);
    uct_md_mem_dereg(link->md, memh);
}

int main(void)
{
    link_t link = {0};
    uint64_t posted;

    find_port(&link);
    connect_to_self(&link);
    send_batches(&link);
    put_and_notify(&link);
    check(rcx_iface_counter(link.iface, "posted", &posted), "rcx_iface_counter");
    printf("%u messages arrived, of %llu requests\n", messages, (unsigned long long)posted);

    uct_ep_destroy(link.ep);
    uct_iface_close(link.iface);
    uct_worker_destroy(link.worker);
    ucs_async_context_destroy(link.async);
    uct_md_close(link.md);
    return EXIT_SUCCESS;
}
