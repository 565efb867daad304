/* SPDX-License-Identifier: BSD-3-Clause */
/* Resolves settings against each other and against the adapter. */
#include "uct/ib/config/plan.h"

#include "uct/ib/config/setting_type.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const rcx_topology_names[] = {"list", "cyclic", "cyclic_emulated", NULL};

enum {
    MIN_SEND_CQ = 128,
    LONGEST_RING_FOR_CQ_LEN = 512,
    RINGS_IN_SEND_CQ = 8, /* half of them spare, for endpoints to borrow */
    MIN_TAG_QUEUE = 33,   /* the adapter matches nothing with fewer entries posted */
    MAX_TAGS = 8191,      /* so that the command ring fits */
    CQES_PER_TAG = 4,     /* appended, matched, delivered, removed */
    MAX_ITEM = 64
};

typedef ucs_status_t step_t(rcx_plan_t *, const rcx_plan_input_t *, rcx_fault_t *);

/* Copies the next item of a comma-separated list. False after the last. */
static bool next_item(const char **list, char item[MAX_ITEM])
{
    if (*list == NULL)
        return false;

    const char *comma = strchr(*list, ',');
    snprintf(item, MAX_ITEM, "%.*s", (int)strcspn(*list, ","), *list);
    *list = comma != NULL ? comma + 1 : NULL;
    return true;
}

/* `lack` says what is missing, or is NULL. Only "y" demands a feature; "try" and "auto" ask. */
static ucs_status_t negotiate(const char *name, unsigned long wish, const char *lack, bool *on,
                              rcx_fault_t *fault)
{
    *on = wish != UCS_NO && lack == NULL;
    if (wish == UCS_YES && lack != NULL)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED, "%s=y cannot be honoured: %s", name, lack);
    return UCS_OK;
}

#define NEEDS_DEVX "it needs DEVX, which is off or which the adapter lacks"

static ucs_status_t plan_tags(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;
    bool tags;
    bool multi_packet;

    plan->segment_size = settings->segment_size;
    plan->strides = 1;
    ucs_status_t status =
        negotiate("TM_ENABLE", settings->tags,
                  in->caps->tag_list_size == 0 ? "the adapter has no tag matching for RC" : NULL,
                  &tags, fault);
    if (status != UCS_OK)
        return status;

    status = negotiate("TM_MP_SRQ_ENABLE", settings->multi_packet,
                       !tags                     ? "it needs tag matching (TM_ENABLE)"
                       : !in->devx               ? NEEDS_DEVX
                       : !in->caps->multi_packet ? "the adapter has no multi-packet receive queues"
                                                 : NULL,
                       &multi_packet, fault);
    if (status != UCS_OK || !tags || !in->has_tag_callbacks)
        return status;

    plan->tags = rcx_min(rcx_min(settings->tag_list_size, in->caps->tag_list_size), MAX_TAGS);
    plan->tag_segment_size = rcx_max(settings->tag_segment_size, settings->segment_size);
    plan->segment_size = multi_packet ? rcx_mtu_bytes(in->port->link_mtu) : plan->tag_segment_size;
    plan->strides = multi_packet ? 8 << settings->strides : 1;
    return UCS_OK;
}

static ucs_status_t plan_topology(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    static const rcx_value_type_t type = {.kind = RCX_VALUE_CHOICE, .words = rcx_topology_names};
    const char *list = in->settings->srq_topologies;
    bool found = false;

    for (char item[MAX_ITEM]; next_item(&list, item);) {
        unsigned long topology;

        if (!rcx_value_read(item, &topology, &type))
            return rcx_fail(
                fault, UCS_ERR_INVALID_PARAM,
                "SRQ_TOPO has \"%s\"; it takes a list of cyclic, cyclic_emulated and list", item);
        if (!found && (topology != RCX_SRQ_CYCLIC || in->devx)) {
            plan->topology = topology;
            found = true;
        }
    }
    if (!found)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED,
                        "SRQ_TOPO=%s cannot be honoured: " NEEDS_DEVX
                        "; add cyclic_emulated or list",
                        in->settings->srq_topologies);
    return UCS_OK;
}

static ucs_status_t plan_receive_ring(rcx_plan_t *plan, const rcx_plan_input_t *in,
                                      rcx_fault_t *fault)
{
    const rcx_direction_settings_t *rx = &in->settings->rx;
    uint32_t least = plan->tags != 0 ? MIN_TAG_QUEUE : 1;

    if (rx->max_buffers < (unsigned long)least * plan->strides)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "RX_MAX_BUFS=%lu is too few for tag matching, which needs at least %u",
                        rx->max_buffers, least * plan->strides);
    plan->srq_depth = rcx_max(rcx_min(rx->queue_length, rx->max_buffers) / plan->strides, least);
    if (plan->srq_depth >= in->caps->max_srq_entries)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "RX_QUEUE_LEN=%lu is more than the adapter takes, which is 1 to %u",
                        rx->queue_length, in->caps->max_srq_entries - 1);
    plan->srq_batch = rcx_max(rcx_min(in->settings->rx_batch, plan->srq_depth / 4), 1);
    return UCS_OK;
}

static ucs_status_t plan_send_ring(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;
    uint32_t largest = 1U << rcx_log2(in->caps->max_send_requests);

    plan->ring_blocks = rcx_max(1U << rcx_log2_up(settings->tx.queue_length), RCX_TXWQ_MIN_BLOCKS);
    if (plan->ring_blocks > largest)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "TX_QUEUE_LEN=%lu is more than the adapter takes, which is 1 to %u",
                        settings->tx.queue_length, largest);
    plan->max_in_flight = rcx_min(plan->ring_blocks, settings->max_blocks);
    plan->signal_interval = 1U << rcx_log2(rcx_min(settings->moderation, plan->max_in_flight / 4));
    return UCS_OK;
}

typedef struct {
    const char *compression_name, *length_name;
    uint64_t entries;
    unsigned default_growth;
} direction_needs_t;

static ucs_status_t plan_direction(rcx_direction_plan_t *plan, const rcx_plan_input_t *in,
                                   const rcx_direction_settings_t *settings,
                                   direction_needs_t needs, rcx_fault_t *fault)
{
    unsigned growth = settings->buffers_per_chunk ?: needs.default_growth;
    bool by_old_name = settings->compress == UCS_NO;

    plan->scatter = settings->scatter == 0 ? 0 : settings->scatter <= 32 ? 32 : 64;
    plan->cq.entry_size = plan->scatter == 64 ? 128 : 64;
    plan->cq.count = 1U << rcx_log2_up(needs.entries);
    plan->cq.burst = rcx_max(rcx_min(settings->max_poll, plan->cq.count / 4), 1);
    plan->pool = (rcx_uct_pool_config_t){rcx_min(settings->max_buffers, UINT_MAX),
                                         rcx_min(growth, settings->max_buffers),
                                         settings->max_chunk_size, settings->grow_factor};
    if (plan->cq.count > in->caps->max_cq_entries)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "%s asks for a CQ of %u entries; the adapter takes 1 to %u",
                        needs.length_name, plan->cq.count, in->caps->max_cq_entries);

    return negotiate(by_old_name ? "CQE_ZIPPING_ENABLE" : needs.compression_name,
                     by_old_name ? in->settings->compress_both : settings->compress,
                     !in->devx ? NEEDS_DEVX
                     : in->caps->compressed_sizes & plan->cq.entry_size
                         ? NULL
                         : "the adapter has no enhanced CQE compression at this CQE size",
                     &plan->cq.compressed, fault);
}

/* Each block in flight needs a CQE, so a long ring is of no use without a CQ to match. */
static uint64_t send_cq_entries(const rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    uint64_t for_ring = plan->max_in_flight > LONGEST_RING_FOR_CQ_LEN
                            ? rcx_min((uint64_t)RINGS_IN_SEND_CQ * plan->ring_blocks,
                                      1U << rcx_log2(in->caps->max_cq_entries))
                            : MIN_SEND_CQ;

    return rcx_max(in->settings->cq_length, for_ring);
}

static ucs_status_t plan_completions(rcx_plan_t *plan, const rcx_plan_input_t *in,
                                     rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;
    uint32_t buffers = plan->srq_depth * plan->strides;
    /* A handler may reuse a tag entry before its CQEs, in the same burst, are handed back. */
    uint64_t tag_cqes = plan->tags ? CQES_PER_TAG * (plan->tags + settings->rx.max_poll) : 0;
    direction_needs_t tx = {"TX_CQE_ZIP_ENABLE", "TX_CQ_LEN", send_cq_entries(plan, in), 256};
    direction_needs_t rx = {"RX_CQE_ZIP_ENABLE", "RX_QUEUE_LEN", buffers + tag_cqes + 1,
                            rcx_max(buffers / 8 + 2, 64)};
    rcx_direction_settings_t receives = settings->rx;
    rcx_direction_settings_t sends = settings->tx;

    /* Stock's one CQ bounds its buffers in flight. Ours grow with the endpoints, and so cannot. */
    if (sends.max_buffers == RCX_INF)
        sends.max_buffers = rcx_max(settings->cq_length, plan->ring_blocks);

    ucs_status_t status = plan_direction(&plan->tx, in, &sends, tx, fault);

    /* UCP writes before the data of a fragment, and finds no room for that in a CQE. */
    if (plan->strides > 1)
        receives.scatter = 0;
    if (status == UCS_OK)
        status = plan_direction(&plan->rx, in, &receives, rx, fault);
    /* Verbs can turn scattering off only for both directions. */
    if (!in->devx && plan->rx.scatter == 0)
        plan->tx.scatter = 0;
    return status;
}

static ucs_status_t plan_gets(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    plan->max_get = rcx_min(in->settings->max_get, in->port->max_message);
    plan->get_bytes = (int64_t)rcx_min(in->settings->get_bytes, INT64_MAX);
    if (plan->max_get <= plan->tx.scatter)
        return rcx_fail(
            fault, UCS_ERR_INVALID_PARAM,
            "MAX_GET_ZCOPY=%u leaves no size for get_zcopy; with this TX_INLINE_RESP it "
            "must be %u or more",
            plan->max_get, plan->tx.scatter + 1);
    return UCS_OK;
}

static ucs_status_t plan_flow_control(rcx_plan_t *plan, const rcx_plan_input_t *in,
                                      rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;

    if (settings->hard_threshold <= 0 || settings->soft_threshold <= settings->hard_threshold ||
        settings->soft_threshold >= 1)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "FC_HARD_THRESH=%g and FC_SOFT_THRESH=%g must keep 0 < hard < soft < 1",
                        settings->hard_threshold, settings->soft_threshold);

    /* Without flow control, the credits simply outlast the process. */
    plan->window = INT64_C(1) << 62;
    if (settings->flow_control) {
        plan->window = (int64_t)rcx_min(settings->window, settings->rx.queue_length);
        plan->soft_credits = (int64_t)fmax((double)plan->window * settings->soft_threshold, 1);
        plan->hard_credits = (int64_t)fmax((double)plan->window * settings->hard_threshold, 1);
    }
    return UCS_OK;
}

static uint8_t encode_timeout(double seconds)
{
    return isinf(seconds) ? 0 : (uint8_t)fmin(fmax(round(log2(seconds / 4.096e-6)), 1), 31);
}

/*
 * Code 1 is 10 us. From 2 on, even codes are 10 us x 2^(code/2), and odd ones half as much again.
 */
static uint8_t encode_rnr_timer(double seconds)
{
    double best_error = INFINITY;
    uint8_t best = 32;

    for (uint8_t code = 1; code <= 32; code++) {
        double error = fabs(ldexp(code % 2 && code > 1 ? 15e-6 : 10e-6, code / 2) - seconds);

        if (error < best_error) {
            best_error = error;
            best = code;
        }
    }
    return best % 32;
}

static ucs_status_t plan_reliability(rcx_plan_t *plan, const rcx_plan_input_t *in,
                                     rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;
    unsigned long reads = settings->reads == RCX_AUTO ? in->caps->max_reads : settings->reads;

    if (reads > in->caps->max_reads)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "MAX_RD_ATOMIC=%lu is more than the adapter takes, which is 1 to %u", reads,
                        in->caps->max_reads);
    plan->reliability = (rcx_reliability_t){
        .timeout = encode_timeout(settings->timeout),
        .retries = settings->retries,
        .rnr_timer = encode_rnr_timer(settings->rnr_timeout),
        .rnr_retries = settings->rnr_retries,
        .reads = reads,
        .log_backoff = settings->log_backoff,
        .log_ack_frequency = settings->log_ack_frequency,
    };
    plan->counter_set =
        settings->counter_set == RCX_AUTO ? RCX_COUNTER_SET_OF_PORT : settings->counter_set;
    return UCS_OK;
}

static ucs_status_t plan_ordering(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;
    bool relaxed = in->md->settings.may_relax_ordering;
    bool may_reorder = in->caps->unordered_rdma || in->caps->unordered_sends;
    bool unused;

    if (settings->fence == RCX_FENCE_WEAK ||
        (settings->fence == RCX_FENCE_AUTO &&
         (relaxed || may_reorder || rcx_caps_have_pci_atomics(in->caps))))
        plan->fence_flag = may_reorder ? RCX_WQE_STRONG_ORDER : RCX_WQE_FENCE;
    plan->reliability.unordered_rdma =
        in->devx && in->caps->unordered_rdma && settings->adaptive_routing != UCS_NO;
    /* An acknowledged relaxed write may still be on its way to memory. */
    plan->fence_on_flush = relaxed && plan->fence_flag != 0;
    return negotiate("DDP_ENABLE", settings->direct_placement,
                     "rcx does not use direct data placement", &unused, fault);
}

static ucs_status_t plan_service_level(rcx_plan_t *plan, const rcx_plan_input_t *in,
                                       rcx_fault_t *fault)
{
    unsigned long wish = in->settings->adaptive_routing;
    unsigned long level = in->settings->port.service_level;
    unsigned allowed = level == RCX_AUTO ? 0xffff : 1U << level;
    unsigned fitting =
        allowed & (wish == UCS_NO ? ~in->caps->adaptive_sls : in->caps->adaptive_sls);

    /* Ethernet has no service levels to choose from; there the QP's own request is all. */
    if (in->port->address.ethernet && (wish != UCS_YES || plan->reliability.unordered_rdma))
        return UCS_OK;
    if (wish != UCS_AUTO && fitting != 0)
        in->port->service_level = __builtin_ctz(fitting);
    else if (wish == UCS_YES && !in->caps->knows_adaptive_sls)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED,
                        "AR_ENABLE=y cannot be honoured: it needs DEVX, and an adapter that "
                        "reports adaptive routing");
    else if (wish == UCS_YES || wish == UCS_NO)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED,
                        "AR_ENABLE=%s fits no service level that SL allows; those with adaptive "
                        "routing are the bits of 0x%x",
                        rcx_switch_words[wish], in->caps->adaptive_sls);
    return UCS_OK;
}

static ucs_status_t plan_overheads(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    static const char *const names[] = {"bcopy", "cqe", "db", "wqe_fetch", "wqe_post", NULL};
    static const rcx_value_type_t type = {.kind = RCX_VALUE_CHOICE, .words = names};
    double costs[] = {10e-9, 20e-9, 40e-9, 350e-9, 40e-9};
    const char *list = in->settings->send_overhead;
    unsigned named = 0;

    for (char item[MAX_ITEM]; next_item(&list, item);) {
        char *colon = strchr(item, ':');
        unsigned long index = 0;
        double cost;

        if (colon != NULL)
            *colon = '\0';
        if (!rcx_parse_seconds(colon != NULL ? colon + 1 : item, &cost) ||
            (colon != NULL && !rcx_value_read(item, &index, &type)))
            return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                            "SEND_OVERHEAD=%s must be a list of NAME:TIME, with the names bcopy, "
                            "cqe, db, wqe_fetch and wqe_post",
                            in->settings->send_overhead);
        for (unsigned i = 0; i < RCX_COUNT_OF(costs); i++) {
            if (colon != NULL ? i == index : !(named >> i & 1))
                costs[i] = cost;
        }
        named |= (colon != NULL) << index;
    }
    plan->overheads = (rcx_overheads_t){costs[0], costs[1], costs[2], costs[3], costs[4]};
    return UCS_OK;
}

static bool processor_has_avx2(void)
{
#ifdef __x86_64__
    /* No processor has these two without MOVBE, which the AVX2 build also uses. */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

static ucs_status_t plan_data_path(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;

    plan->avx2 = settings->simd != RCX_SIMD_PORTABLE && processor_has_avx2();
    if (settings->simd == RCX_SIMD_AVX2 && !plan->avx2)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED, "SIMD=avx2, but the processor has no AVX2");
    plan->counters = settings->counters;
    plan->trace = settings->trace;
    plan->dm_size = rcx_min(settings->dm_size, plan->segment_size);
    plan->dm_count =
        plan->dm_size != 0 && rcx_caps_have_device_memory(in->caps) ? settings->dm_count : 0;
    return UCS_OK;
}

ucs_status_t rcx_plan_make(rcx_plan_t *plan, const rcx_plan_input_t *input, rcx_fault_t *fault)
{
    static step_t *const steps[] = {plan_tags,          plan_topology,    plan_receive_ring,
                                    plan_send_ring,     plan_completions, plan_gets,
                                    plan_flow_control,  plan_reliability, plan_ordering,
                                    plan_service_level, plan_overheads,   plan_data_path};
    ucs_status_t status = UCS_OK;

    *plan = (rcx_plan_t){0};
    for (size_t i = 0; i < RCX_COUNT_OF(steps) && status == UCS_OK; i++)
        status = steps[i](plan, input, fault);
    return status;
}
