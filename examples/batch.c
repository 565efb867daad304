/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends a batch of active messages and a notifying put to an endpoint that is connected to itself.
 *
 *     cc -o batch batch.c $(pkg-config --cflags --libs rcx)
 *     rcx run -- ./batch
 */
#include "link.h"

#include <rcx/rcx.h>

enum {
    AM_ID = 1,
    BATCH = 32,
    IMMEDIATE = 0xc0ffee
};

static unsigned messages;
static unsigned notifications;
static char target[32];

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

    close_link(&link);
    return EXIT_SUCCESS;
}
