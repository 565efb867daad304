/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists the counters that an interface keeps under its plan. */
#include "uct/ib/iface/counters.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const tag_counter_names[RCX_TAG_COUNTERS] = {
    [RCX_TAGS_EXPECTED] = "tag_expected",
    [RCX_TAGS_UNEXPECTED] = "tag_unexpected",
    [RCX_TAGS_RENDEZVOUS_UNEXPECTED] = "tag_rndv_unexpected",
    [RCX_TAGS_REQUEST_EXPECTED] = "tag_rndv_request_expected",
    [RCX_TAGS_REQUEST_UNEXPECTED] = "tag_rndv_request_unexpected",
    [RCX_TAGS_RENDEZVOUS_SENT] = "tag_rndv_sent",
    [RCX_TAGS_RENDEZVOUS_FINISHED] = "tag_rndv_finished",
    [RCX_TAGS_TRUNCATED] = "tag_truncated",
    [RCX_TAGS_LIST_ADD] = "tag_list_add",
    [RCX_TAGS_LIST_CANCEL] = "tag_list_cancel",
    [RCX_TAGS_LIST_SYNC] = "tag_list_sync",
};

typedef struct {
    char name[40];
    uint64_t value;
} counter_t;

enum {
    MOST_COUNTERS = 1 + RCX_TAG_COUNTERS + 2 * (RCX_KINDS + 1)
};

static void add(counter_t **end, const char *name, const char *suffix, uint64_t value)
{
    snprintf((*end)->name, sizeof((*end)->name), "%s%s", name, suffix);
    (*end)++->value = value;
}

/* Returns the end of the list. */
static counter_t *list_counters(rcx_iface_t *iface, counter_t list[MOST_COUNTERS])
{
    counter_t *end = list;

    add(&end, "posted", "", rcx_tx_posted(&iface->tx));
    for (size_t i = 0; i < RCX_TAG_COUNTERS && iface->tags != NULL; i++)
        add(&end, tag_counter_names[i], "", iface->tags->counters[i]);
    if (!iface->plan.counters)
        return end;

    for (size_t i = 0; i < RCX_KINDS; i++) {
        add(&end, rcx_kinds[i].name, "", iface->tx.counters.requests[i]);
        add(&end, rcx_kinds[i].name, "_bytes", iface->tx.counters.bytes[i]);
    }
    add(&end, "received", "", iface->rx.counters.messages);
    add(&end, "received", "_bytes", iface->rx.counters.bytes);
    return end;
}

bool rcx_counter_read(rcx_iface_t *iface, const char *name, uint64_t *value)
{
    counter_t list[MOST_COUNTERS];

    for (const counter_t *end = list_counters(iface, list), *each = list; each != end; each++) {
        if (strcmp(each->name, name) == 0) {
            *value = each->value;
            return true;
        }
    }
    return false;
}

void rcx_counters_log(rcx_iface_t *iface)
{
    counter_t list[MOST_COUNTERS];
    const counter_t *end = list_counters(iface, list);
    const counter_t *always = list + 1 + (iface->plan.tags != 0 ? RCX_TAG_COUNTERS : 0);
    char text[1000] = "";

    rcx_append(text, sizeof(text), " transport=%s", rcx_service_name(iface->plan.service));
    for (const counter_t *each = list; each != end; each++) {
        if (each < always || each->value != 0)
            rcx_append(text, sizeof(text), " %s=%" PRIu64, each->name, each->value);
    }
    if (iface->plan.counters)
        rcx_print("rcx: %s: closed,%s", iface->port.name, text);
    else
        ucs_info("rcx: %s: closed,%s", iface->port.name, text);
}
