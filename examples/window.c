/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A server lends a buffer for one transfer; the client fills it, and its reply takes the key away.
 * One endpoint, connected to itself, plays both.
 *
 *     cc -o window window.c $(pkg-config --cflags --libs rcx)
 *     rcx run -- ./window
 */
#include "link.h"

#include <rcx/rcx.h>

enum {
    AM_OFFER = 1,
    AM_DONE = 2,
    TRANSFERS = 3
};

typedef struct {
    uint64_t address;
    uct_rkey_t rkey;
} offer_t;

static char buffer[32];
static offer_t lent, borrowed;
static unsigned offers, returns;

static ucs_status_t on_offer(void *arg, void *data, size_t length, unsigned flags)
{
    (void)arg, (void)length, (void)flags;
    memcpy(&borrowed, data, sizeof(borrowed));
    offers++;
    return UCS_OK;
}

static ucs_status_t on_done(void *iface, void *data, size_t length, unsigned flags)
{
    uct_rkey_t revoked;

    (void)data, (void)length, (void)flags;
    /* A server must not take the client's word for it. */
    check(rcx_iface_revoked_key(iface, &revoked), "rcx_iface_revoked_key");
    check(revoked == lent.rkey ? UCS_OK : UCS_ERR_INVALID_PARAM, "comparing the keys");
    printf("the buffer is back with: %s\n", buffer);
    returns++;
    return UCS_OK;
}

/* The offer is posted behind the bind, so its key works when it arrives. */
static void lend(const link_t *link, rcx_window_h window, uct_mem_h memh)
{
    rcx_binding_t binding = {buffer, sizeof(buffer), memh, RCX_WINDOW_PUT};

    lent.address = (uintptr_t)buffer;
    check(rcx_window_bind(link->ep, window, &binding, &lent.rkey, NULL), "rcx_window_bind");
    check(uct_ep_am_short(link->ep, AM_OFFER, lent.address, &lent.rkey, sizeof(lent.rkey)),
          "uct_ep_am_short");
}

static void fill_and_return(const link_t *link, unsigned number)
{
    char text[sizeof(buffer)] = "";

    snprintf(text, sizeof(text), "block %u", number);
    check(uct_ep_put_short(link->ep, text, sizeof(text), borrowed.address, borrowed.rkey),
          "uct_ep_put_short");
    check(rcx_am_short_invalidate(link->ep, AM_DONE, 0, NULL, 0, borrowed.rkey),
          "rcx_am_short_invalidate");
}

int main(void)
{
    link_t link = {0};
    rcx_window_h window;
    uct_mem_h memh;

    find_port(&link);
    connect_to_self(&link);
    check(uct_iface_set_am_handler(link.iface, AM_OFFER, on_offer, NULL, 0), "setting a handler");
    check(uct_iface_set_am_handler(link.iface, AM_DONE, on_done, link.iface, 0),
          "setting a handler");
    check(uct_md_mem_reg(link.md, buffer, sizeof(buffer), UCT_MD_MEM_ACCESS_ALL, &memh),
          "uct_md_mem_reg");
    check(rcx_window_create(link.iface, &window), "rcx_window_create");

    for (unsigned number = 1; number <= TRANSFERS; number++) {
        lend(&link, window, memh);
        await(&link, &offers, number);
        fill_and_return(&link, number);
        await(&link, &returns, number);
    }

    while (uct_ep_flush(link.ep, 0, NULL) == UCS_INPROGRESS)
        uct_worker_progress(link.worker);
    check(rcx_window_destroy(window), "rcx_window_destroy");
    uct_md_mem_dereg(link.md, memh);
    close_link(&link);
    return EXIT_SUCCESS;
}
