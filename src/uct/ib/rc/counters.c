/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts and traces on request, and reports the counters by name. */
#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/rc/tags.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const kind_names[RCX_KINDS] = {
    "am_short",  "am_bcopy",  "am_zcopy",  "put_notify", "tag_eager", "tag_rendezvous", "put_short",
    "put_bcopy", "put_zcopy", "get_bcopy", "get_zcopy",  "atomic",    "control",        "received"};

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

/* The user asked for these lines by a setting, so they do not depend on the log level. */
#define PRINT(...)                                                                                 \
    ucs_log_dispatch(__FILE__, __LINE__, __func__, UCS_LOG_LEVEL_PRINT,                            \
                     &ucs_global_opts.log_component, __VA_ARGS__)

void rcx_observe_wqe(rcx_iface_t *iface, rcx_kind_t kind, const rcx_wqe_t *wqe)
{
    iface->counters.operations[kind]++;
    iface->counters.bytes[kind] += rcx_wqe_payload(wqe);
    if (iface->plan.trace)
        PRINT("rcx: %s: WQE on QP 0x%02x%02x%02x: %s: %s", iface->port.name, wqe->control.qpn[0],
              wqe->control.qpn[1], wqe->control.qpn[2], kind_names[kind],
              rcx_describe_wqe(wqe).text);
}

void rcx_observe_cqe(rcx_iface_t *iface, const rcx_cqe_t *cqe)
{
    unsigned opcode = rcx_cqe_opcode(cqe);

    if (opcode >= MLX5_CQE_RESP_WR_IMM && opcode <= MLX5_CQE_RESP_SEND_INV) {
        iface->counters.operations[RCX_KIND_RECEIVED]++;
        iface->counters.bytes[RCX_KIND_RECEIVED] += rcx_tags_cqe_bytes(iface, cqe);
    }
    if (iface->plan.trace)
        PRINT("rcx: %s: CQE: %s", iface->port.name, rcx_describe_cqe(cqe).text);
}

typedef struct {
    char name[40];
    uint64_t value;
} counter_t;

enum {
    MOST_COUNTERS = 1 + RCX_TAG_COUNTERS + 2 * RCX_KINDS
};

static void add(counter_t **end, const char *name, const char *suffix, uint64_t value)
{
    snprintf((*end)->name, sizeof((*end)->name), "%s%s", name, suffix);
    (*end)++->value = value;
}

/* Returns the end of the list. */
static counter_t *list_counters(rcx_iface_t *iface, counter_t list[MOST_COUNTERS])
{
    const rcx_counters_t *counters = &iface->counters;
    counter_t *end = list;
    rcx_ep_t *ep;

    rcx_list_for_each(ep, &iface->busy, in_busy)
        rcx_ep_settle(ep);
    add(&end, "posted", "", counters->posted);
    for (size_t i = 0; i < RCX_TAG_COUNTERS && iface->plan.tags != 0; i++)
        add(&end, tag_counter_names[i], "", counters->tags[i]);
    for (size_t i = 0; i < RCX_KINDS && iface->plan.counters; i++) {
        add(&end, kind_names[i], "", counters->operations[i]);
        add(&end, kind_names[i], "_bytes", counters->bytes[i]);
    }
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

    for (const counter_t *each = list; each != end; each++) {
        if (each < always || each->value != 0)
            rcx_append(text, sizeof(text), " %s=%" PRIu64, each->name, each->value);
    }
    if (iface->plan.counters)
        PRINT("rcx: %s: closed,%s", iface->port.name, text);
    else
        ucs_info("rcx: %s: closed,%s", iface->port.name, text);
}
