/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks that need rcx loaded. */
#include "tools/rcx/doctor/trial.h"

#include "tools/rcx/doctor/choice.h"
#include "tools/rcx/support/adapter_control.h"
#include "tools/rcx/support/clock.h"
#include "tools/rcx/support/component.h"
#include "tools/rcx/support/gpu.h"
#include "tools/rcx/support/node.h"
#include "tools/rcx/support/region.h"
#include "tools/rcx/support/ucx.h"
#include "uct/abi/table.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    AM_ID = 1,
    BLOCK = 1 << 16,
    TRANSFER_SECONDS = 20,
};

static const uint64_t greeting = 0x0123456789abcdef;

struct loopback {
    struct node nodes[2];
    uct_completion_t completion;
    bool completed;
    bool greeted;
};

static int note_module(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    struct trial *trial = arg;
    if (strstr(basename(object->dlpi_name), "librcx.") != NULL &&
        realpath(object->dlpi_name, trial->module) == NULL) {
        snprintf(trial->module, sizeof(trial->module), "%s", object->dlpi_name);
    }
    return 0;
}

/* librcx may be in the process and have declined, or never have been asked. */
static bool has_replaced_stock(void)
{
    ucs_list_link_t *tables = dlsym(RTLD_DEFAULT, "ucs_config_global_list");
    for (const ucs_list_link_t *link = tables->next; link != tables; link = link->next) {
        const char *title = ucs_container_of(link, rcx_settings_entry_t, list)->name;
        if (strncmp(title, RCX_SETTINGS_TITLE, strlen(RCX_SETTINGS_TITLE)) == 0) {
            return true;
        }
    }
    return false;
}

static void load_module(struct trial *trial)
{
    if (component_find("ib") == NULL) {
        fail("UCX has no InfiniBand module");
    }
    if (!trial->keeps_environment) {
        settings_try(&trial->settings);
    }
    trial->module[0] = '\0';
    dl_iterate_phdr(note_module, trial);
    if (trial->module[0] == '\0' || !has_replaced_stock()) {
        fail("librcx was not loaded");
    }
}

static ucs_status_t on_greeting(void *arg, void *data, size_t length, unsigned flags)
{
    (void)flags;
    if (length != sizeof(greeting) || memcmp(data, &greeting, length) != 0) {
        fail("an active message arrived changed");
    }
    ((struct loopback *)arg)->greeted = true;
    return UCS_OK;
}

static void on_completion(uct_completion_t *completion)
{
    require(completion->status, "complete an RDMA transfer");
    ucs_container_of(completion, struct loopback, completion)->completed = true;
}

static void await(struct loopback *loopback, const bool *flag, const char *what)
{
    const struct deadline deadline = deadline_in(TRANSFER_SECONDS);
    while (!*flag) {
        if (deadline_passed(deadline)) {
            fail("%s did not arrive within %d s", what, TRANSFER_SECONDS);
        }
        if (ucx_progress(loopback->nodes[0].worker) + ucx_progress(loopback->nodes[1].worker) ==
            0) {
            adapter_yield();
        }
    }
}

/* Writes the first block of a region to its second, and reads that back into its third. */
static void transfer_blocks(struct loopback *loopback, uct_ep_h ep, const struct domain *domain)
{
    struct region region = region_create(domain, (size_t)3 * BLOCK);
    for (size_t i = 0; i < BLOCK; i++) {
        region.bytes[i] = (uint8_t)(i % 251 + 1);
    }
    const uct_rkey_t rkey = region_reach(domain, &region.key).rkey;
    uct_iov_t iov = {.buffer = region.bytes, .length = BLOCK, .memh = region.memh, .count = 1};
    loopback->completion = (uct_completion_t){.func = on_completion, .count = 2, .status = UCS_OK};
    require(uct_ep_put_zcopy(ep, &iov, 1, region.key.address + BLOCK, rkey, &loopback->completion),
            "write");
    iov.buffer = region.bytes + (size_t)2 * BLOCK;
    require(uct_ep_get_zcopy(ep, &iov, 1, region.key.address + BLOCK, rkey, &loopback->completion),
            "read");

    await(loopback, &loopback->completed, "an RDMA transfer");
    if (memcmp(region.bytes, iov.buffer, BLOCK) != 0) {
        fail("data that was written and read back differs");
    }
    region_destroy(domain, &region);
}

static void loop_back(struct trial *trial)
{
    struct domain domain;
    node_open_domain(&domain, trial->transport, trial->port.text);
    trial->registers_gpu_memory = gpu_is_reachable(&domain);
    trial->has_gpu_module = gpu_has_module();

    struct loopback loopback = {0};
    uct_ep_h eps[2];
    opening_watch();
    node_open(&loopback.nodes[0], &domain, trial->transport, NULL);
    trial->opening = opening_take();
    node_open(&loopback.nodes[1], &domain, trial->transport, NULL);
    require(uct_iface_set_am_handler(loopback.nodes[1].iface, AM_ID, on_greeting, &loopback, 0),
            "set a message handler");
    node_connect_pair(loopback.nodes, eps);

    require(uct_ep_am_short(eps[0], AM_ID, greeting, NULL, 0), "send an active message");
    await(&loopback, &loopback.greeted, "an active message");
    transfer_blocks(&loopback, eps[0], &domain);

    for (int side = 0; side < 2; side++) {
        uct_ep_destroy(eps[side]);
        node_close(&loopback.nodes[side]);
    }
    domain_close(&domain);
}

void trial_run(struct trial *trial)
{
    outcome_report_to(&trial->outcome);
    if (trial->ranks != 0) {
        choice_ask_ucp(trial);
    } else if (trial->port.text[0] == '\0') {
        load_module(trial);
    } else {
        loop_back(trial);
    }
    trial->outcome.verdict = VERDICT_PASSED;
}
