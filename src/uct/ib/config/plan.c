/* SPDX-License-Identifier: BSD-3-Clause */
/* Resolves settings against each other and against the adapter. */
#include "uct/ib/config/plan.h"

#include "uct/abi/stock.h"
#include "uct/ib/base/shortage.h"
#include "uct/ib/config/setting_type.h"

#include <limits.h>
#include <math.h>
#include <string.h>

const char *const rcx_topology_names[] = {"list", "cyclic", "cyclic_emulated", NULL};

enum {
    MIN_SEND_CQ = 128,
    ENDLESS_RETRIES = 7,
    FIRST_RECEIVE_CHUNK = 68, /* two fill a new queue; UCX would round one to a huge page */
    LONGEST_RING_FOR_CQ_LEN = 512,
    RINGS_IN_SEND_CQ = 8, /* half of them spare, for endpoints to borrow */
    MIN_TAG_QUEUE = 33,   /* the adapter matches nothing with fewer entries posted */
    MAX_TAGS = 8191,      /* so that the command ring fits */
    CQES_PER_TAG = 4,     /* appended, matched, delivered, removed */
};

static uint64_t fit_adapter(const rcx_plan_input_t *in, const char *name, uint64_t wish,
                            uint64_t limit)
{
    if (wish > limit)
        rcx_note(in->settings->notes, name, RCX_NOTE_CHANGE,
                 "is more than the adapter takes; using %lu", limit);
    return rcx_min(wish, limit);
}

static ucs_status_t check_segment(const char *name, unsigned long size, rcx_fault_t *fault)
{
    if (size <= RCX_MAX_SEGMENT)
        return UCS_OK;
    return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                    "%s=%lu must be a size from 64 to %d: longer messages would arrive cut short",
                    name, size, RCX_MAX_SEGMENT);
}

static uint32_t plan_strides(const rcx_plan_input_t *in)
{
    unsigned long wish = in->settings->strides == RCX_AUTO ? 8 : in->settings->strides;
    uint32_t strides = wish < 12 ? 8 : 16;

    if (strides != wish)
        rcx_note(in->settings->notes, "TM_MP_NUM_STRIDES", RCX_NOTE_CHANGE,
                 "is neither 8 nor 16; using %u", strides);
    return strides;
}

static ucs_status_t plan_tags(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;
    bool tags = settings->tags != UCS_NO && in->caps->tag_list_size != 0;
    const char *no_multi_packet = !tags       ? "it needs tag matching (TM_ENABLE)"
                                  : !in->devx ? RCX_NEEDS_DEVX
                                  : !in->caps->multi_packet
                                      ? "the adapter has no multi-packet receive queues"
                                      : NULL;

    if (settings->multi_packet == UCS_YES && no_multi_packet != NULL)
        return rcx_fail(fault, UCS_ERR_UNSUPPORTED, "TM_MP_SRQ_ENABLE=y cannot be honoured: %s",
                        no_multi_packet);

    plan->segment_size = settings->segment_size;
    plan->strides = 1;
    if (!in->has_tag_callbacks || !rcx_plan_negotiate(in, "TM_ENABLE", settings->tags,
                                                      tags ? NULL : "the port has no tag matching"))
        return check_segment("SEG_SIZE", settings->segment_size, fault);

    bool multi_packet = settings->multi_packet != UCS_NO && no_multi_packet == NULL;
    unsigned long segment = rcx_max(settings->tag_segment_size, settings->segment_size);
    plan->tags = rcx_min(rcx_min(settings->tag_list_size, in->caps->tag_list_size), MAX_TAGS);
    plan->tag_segment_size = segment;
    plan->segment_size = multi_packet ? rcx_mtu_bytes(in->port->link_mtu) : segment;
    plan->strides = multi_packet ? plan_strides(in) : 1;
    return check_segment(segment == settings->segment_size ? "SEG_SIZE" : "TM_SEG_SIZE", segment,
                         fault);
}

static ucs_status_t plan_topology(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    static const rcx_value_type_t type = {.kind = RCX_VALUE_CHOICE, .words = rcx_topology_names};
    const char *list = in->settings->srq_topologies;
    bool found = false;
    bool has_cyclic = false;
    bool has_list = false;
    bool has_others = false;

    for (rcx_item_t item; rcx_next_item(&list, &item);) {
        rcx_reading_t topology;

        if (!rcx_value_parse(item.text, &type, &topology)) {
            has_others = true;
            continue;
        }
        has_list |= topology.value.number == RCX_SRQ_LIST;
        if (topology.value.number == RCX_SRQ_CYCLIC && !in->devx) {
            has_cyclic = true;
        } else if (!found) {
            plan->topology = topology.value.number;
            found = true;
        }
    }
    if ((found || has_cyclic) && rcx_plan_places_directly(plan)) {
        plan->topology = RCX_SRQ_LIST;
        if (!has_list)
            rcx_note(in->settings->notes, "SRQ_TOPO", RCX_NOTE_CHANGE,
                     "does not suit direct data placement (DDP_ENABLE); using list");
        return UCS_OK;
    }
    if (found) {
        if (has_others)
            rcx_note(in->settings->notes, "SRQ_TOPO", RCX_NOTE_CHANGE,
                     "has a word other than cyclic, cyclic_emulated and list; using %s",
                     rcx_topology_names[plan->topology]);
        return UCS_OK;
    }
    if (!has_cyclic)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "SRQ_TOPO=%s must be a list of cyclic, cyclic_emulated and list",
                        in->settings->srq_topologies);
    plan->topology = RCX_SRQ_CYCLIC_EMULATED;
    rcx_note_lack(in->settings->notes, "SRQ_TOPO", in->port, RCX_NEEDS_DEVX, "cyclic_emulated");
    return UCS_OK;
}

/* RX_MAX_BUFS, or as many more as tag matching needs. */
static unsigned long most_receive_buffers(const rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    return rcx_max(in->settings->rx.max_buffers,
                   plan->tags != 0 ? MIN_TAG_QUEUE * plan->strides : 1);
}

static void plan_receive_ring(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    const rcx_direction_settings_t *rx = &in->settings->rx;
    unsigned long buffers = most_receive_buffers(plan, in);
    uint32_t least = plan->tags != 0 ? MIN_TAG_QUEUE : 1;

    if (buffers != rx->max_buffers)
        rcx_note(in->settings->notes, "RX_MAX_BUFS", RCX_NOTE_CHANGE,
                 "is too few for tag matching; using %lu", buffers);
    buffers = fit_adapter(in, "RX_QUEUE_LEN", rcx_min(rx->queue_length, buffers),
                          rcx_min((uint64_t)(in->caps->max_srq_entries - 1) * plan->strides,
                                  in->caps->max_cq_entries / 2));
    plan->srq_depth = rcx_max(buffers / plan->strides, least);
    plan->srq_batch = rcx_max(rcx_min(in->settings->rx_batch, plan->srq_depth / 4), 1);
}

static void plan_send_ring(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    const rcx_settings_t *settings = in->settings;
    uint32_t bbs = fit_adapter(in, "TX_QUEUE_LEN", settings->tx.queue_length,
                               1U << rcx_log2(in->caps->max_send_requests));

    plan->ring_bbs = rcx_max(1U << rcx_log2_up(bbs), RCX_TXWQ_MIN_BBS);
    plan->max_in_flight = rcx_min(plan->ring_bbs, settings->max_bbs);
    plan->signal_interval = 1U << rcx_log2(rcx_min(settings->moderation, plan->max_in_flight / 4));
}

typedef struct {
    const char *compression_name, *length_name, *growth_name;
    uint64_t entries;
    unsigned first_growth, default_growth; /* of a pool that the settings leave to rcx */
} direction_needs_t;

static void plan_direction(rcx_direction_plan_t *plan, const rcx_plan_input_t *in,
                           const rcx_direction_settings_t *settings, direction_needs_t needs)
{
    unsigned long growth = settings->buffers_per_chunk ?: needs.default_growth;
    bool by_old_name = settings->compress == UCS_NO;

    /* The maximum would pin gigabytes at once. */
    if (growth > RCX_MAX_GROWTH) {
        growth = needs.default_growth;
        rcx_note(in->settings->notes, needs.growth_name, RCX_NOTE_CHANGE,
                 "is not from 0 to %d; using %lu", RCX_MAX_GROWTH, growth);
    }
    plan->scatter = settings->scatter == 0 ? 0 : settings->scatter <= 32 ? 32 : 64;
    plan->cq.entry_size = plan->scatter == 64 ? 128 : 64;
    plan->cq.count = 1U << rcx_log2_up(fit_adapter(in, needs.length_name, needs.entries,
                                                   1U << rcx_log2(in->caps->max_cq_entries)));
    plan->cq.burst = rcx_max(rcx_min(settings->max_poll, plan->cq.count / 4), 1);
    growth = rcx_min(growth, settings->max_buffers);
    bool doubles = settings->buffers_per_chunk == 0 && settings->grow_factor == 1;
    plan->pool = (rcx_pool_plan_t){{rcx_min(settings->max_buffers, UINT_MAX),
                                    doubles ? rcx_min(needs.first_growth, growth) : growth,
                                    settings->max_chunk_size, settings->grow_factor},
                                   growth};
    plan->cq.compressed =
        rcx_plan_negotiate(in, by_old_name ? "CQE_ZIPPING_ENABLE" : needs.compression_name,
                           by_old_name ? in->settings->compress_both : settings->compress,
                           !in->devx ? RCX_NEEDS_DEVX
                           : in->caps->compressed_sizes & plan->cq.entry_size
                               ? NULL
                               : "the adapter has no enhanced CQE compression at this CQE size");
}

/* Each WQEBB in flight needs a CQE, so a long ring is of no use without a CQ to match. */
static uint64_t send_cq_entries(const rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    uint64_t for_ring = plan->max_in_flight > LONGEST_RING_FOR_CQ_LEN
                            ? rcx_min((uint64_t)RINGS_IN_SEND_CQ * plan->ring_bbs,
                                      1U << rcx_log2(in->caps->max_cq_entries))
                            : MIN_SEND_CQ;

    return rcx_max(in->settings->cq_length, for_ring);
}

static void plan_completions(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    const rcx_settings_t *settings = in->settings;
    uint32_t buffers = plan->srq_depth * plan->strides;
    /* A handler may reuse a tag entry before its CQEs, in the same burst, are handed back. */
    uint64_t tag_cqes = plan->tags ? CQES_PER_TAG * (plan->tags + settings->rx.max_poll) : 0;
    direction_needs_t tx = {.compression_name = "TX_CQE_ZIP_ENABLE",
                            .length_name = "TX_CQ_LEN",
                            .growth_name = "TX_BUFS_GROW",
                            .entries = send_cq_entries(plan, in),
                            .first_growth = 16,
                            .default_growth = 1024};
    direction_needs_t rx = {.compression_name = "RX_CQE_ZIP_ENABLE",
                            .length_name = "RX_QUEUE_LEN",
                            .growth_name = "RX_BUFS_GROW",
                            .entries = buffers + tag_cqes + 1,
                            .first_growth = FIRST_RECEIVE_CHUNK,
                            .default_growth = rcx_max(buffers / 8 + 2, 64)};
    rcx_direction_settings_t receives = settings->rx;
    rcx_direction_settings_t sends = settings->tx;

    /* Stock's one CQ bounds its buffers in flight. Ours grow with the endpoints, and so cannot. */
    if (sends.max_buffers == RCX_INF)
        sends.max_buffers = rcx_max(settings->cq_length, plan->ring_bbs);

    /* The kernel lets no XRC QP put data in a CQE. */
    if (plan->service == RCX_SERVICE_XRC)
        sends.scatter = receives.scatter = 0;
    plan_direction(&plan->tx, in, &sends, tx);
    /* A DCT scatters 64 bytes or none. */
    if (plan->service == RCX_SERVICE_DC && receives.scatter <= 32)
        receives.scatter = 0;
    receives.max_buffers = most_receive_buffers(plan, in);
    plan_direction(&plan->rx, in, &receives, rx);
    /* Verbs can turn scattering off only for both directions. */
    if (!in->devx && plan->rx.scatter == 0 && plan->service == RCX_SERVICE_RC)
        plan->tx.scatter = 0;
}

static void plan_first_receives(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    const rcx_settings_t *settings = in->settings;
    /* A batch and a burst must not look like a backlog. */
    uint64_t first = rcx_max(settings->first_receives, 2 * (plan->srq_batch + plan->rx.cq.burst));
    /* Growth needs a plain CQE for each entry, and senders that retry for ever. */
    bool can_grow = plan->tags == 0 && !plan->rx.cq.compressed &&
                    settings->rx.max_buffers == RCX_INF && settings->rnr_retries == ENDLESS_RETRIES;

    /*
     * Under a tight limit on locked memory, a job should end as it starts, with the limit named. A
     * small queue would get it as far as stock's UD, which tries for ever.
     */
    if (can_grow && first < plan->srq_depth &&
        rcx_may_pin(in->md->pd, (size_t)plan->srq_depth * plan->segment_size))
        plan->srq_first_period = 1U << rcx_log2_up(first + 1);
    else
        plan->rx.pool.uct.buffers_per_chunk = plan->rx.pool.largest_chunk;
}

static void plan_gets(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    plan->max_get = rcx_min(in->settings->max_get, in->port->max_message);
    plan->get_bytes = (int64_t)rcx_min(in->settings->get_bytes, INT64_MAX);
    if (plan->max_get <= plan->tx.scatter) {
        plan->max_get = plan->tx.scatter + 1;
        rcx_note(in->settings->notes, "MAX_GET_ZCOPY", RCX_NOTE_CHANGE,
                 "leaves no size for get_zcopy with this TX_INLINE_RESP; using %u", plan->max_get);
    }
}

static ucs_status_t plan_flow_control(rcx_plan_t *plan, const rcx_plan_input_t *in,
                                      rcx_fault_t *fault)
{
    const rcx_settings_t *settings = in->settings;
    bool asks_softly = plan->service == RCX_SERVICE_RC;
    double soft = asks_softly ? settings->soft_threshold : settings->hard_threshold;

    if (!asks_softly && (soft <= 0 || soft >= 1))
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM, "FC_HARD_THRESH=%g must lie between 0 and 1",
                        settings->hard_threshold);
    if (asks_softly &&
        (settings->hard_threshold <= 0 || soft <= settings->hard_threshold || soft >= 1))
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "FC_HARD_THRESH=%g and FC_SOFT_THRESH=%g must keep 0 < hard < soft < 1",
                        settings->hard_threshold, settings->soft_threshold);

    /* Without flow control, the credits simply outlast the process. */
    plan->window = INT64_C(1) << 62;
    if (settings->flow_control) {
        plan->window = (int64_t)rcx_min(settings->window, settings->rx.queue_length);
        plan->soft_credits = (int64_t)fmax((double)plan->window * soft, 1);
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

static void plan_reliability(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    const rcx_settings_t *settings = in->settings;
    unsigned long reads =
        settings->reads == RCX_AUTO
            ? in->caps->max_reads
            : fit_adapter(in, "MAX_RD_ATOMIC", settings->reads, in->caps->max_reads);

    plan->reliability = (rcx_reliability_t){
        .timeout = encode_timeout(settings->timeout),
        .retries = settings->retries,
        .rnr_timer = encode_rnr_timer(settings->rnr_timeout),
        .rnr_retries = settings->rnr_retries,
        .reads = reads,
        .log_backoff = settings->log_backoff,
        .log_ack_frequency = settings->log_ack_frequency,
    };
    plan->counter_set = rcx_min(settings->counter_set, RCX_COUNTER_SET_OF_PORT);
    if (plan->counter_set == RCX_COUNTER_SET_OF_PORT && settings->counter_set != RCX_AUTO)
        rcx_note(settings->notes, "COUNTER_SET_ID", RCX_NOTE_CHANGE,
                 "is not from 0 to 254; using auto");
}

static void plan_ece(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    unsigned long wish = in->settings->ece;

    /* Verbs find out for themselves whether the adapter has it. */
    if (in->caps->devx && !in->caps->ece)
        return;
    plan->reliability.ece = (rcx_ece_t){
        .word = wish == RCX_AUTO ? rcx_release.auto_ece_word : rcx_min(wish, UINT32_MAX),
        .takes_offer = wish == RCX_AUTO && rcx_release.auto_ece_word != UINT32_MAX,
    };
}

enum {
    COSTS = sizeof(rcx_overheads_t) / sizeof(double)
};

/* Leaves alone each cost that the list does not name, or gives as "auto". */
static bool read_costs(const char *list, double costs[COSTS])
{
    static const char *const names[] = {"bcopy", "cqe", "db", "wqe_fetch", "wqe_post", NULL};
    static const rcx_value_type_t name_type = {.kind = RCX_VALUE_CHOICE, .words = names};
    static const rcx_value_type_t cost_type = {
        RCX_VALUE_SECONDS, RCX_OR_AUTO | RCX_OR_INF | RCX_UNBOUNDED, 0, 0, NULL, NULL};
    unsigned named = 0;

    for (rcx_item_t item; rcx_next_item(&list, &item);) {
        char *colon = strchr(item.text, ':');
        rcx_reading_t name = {0};
        rcx_reading_t cost;

        if (colon != NULL)
            *colon = '\0';
        if (!rcx_value_parse(colon != NULL ? colon + 1 : item.text, &cost_type, &cost) ||
            (colon != NULL && !rcx_value_parse(item.text, &name_type, &name)))
            return false;

        unsigned chosen = colon != NULL ? 1U << name.value.number : ~named;
        for (unsigned i = 0; i < COSTS; i++) {
            if ((chosen >> i & 1) && isfinite(cost.value.real))
                costs[i] = cost.value.real;
        }
        named |= colon != NULL ? chosen : 0;
    }
    return true;
}

static ucs_status_t plan_overheads(rcx_plan_t *plan, const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    static const char form[] =
        "a list of NAME:TIME, with the names bcopy, cqe, db, wqe_fetch and wqe_post";
    double costs[COSTS] = {5e-9, 20e-9, 40e-9, 350e-9, 40e-9};

    plan->overheads = (rcx_overheads_t){costs[0], costs[1], costs[2], costs[3], costs[4]};
    if (read_costs(in->settings->send_overhead, costs))
        plan->overheads = (rcx_overheads_t){costs[0], costs[1], costs[2], costs[3], costs[4]};
    else if (rcx_stock_has_setting(plan->service, "SEND_OVERHEAD"))
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM, "SEND_OVERHEAD=%s must be %s",
                        in->settings->send_overhead, form);
    else
        rcx_note(in->settings->notes, "SEND_OVERHEAD", RCX_NOTE_CHANGE,
                 "is not %s; using the default", form);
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

static void plan_data_path(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    const rcx_settings_t *settings = in->settings;

    plan->avx2 = settings->simd != RCX_SIMD_PORTABLE && processor_has_avx2();
    if (settings->simd == RCX_SIMD_AVX2 && !plan->avx2)
        rcx_note_lack(settings->notes, "SIMD", in->port, "the processor has no AVX2", "portable");
    plan->counters = settings->counters;
    plan->trace = settings->trace;
    plan->coalesces = settings->coalesce != UCS_NO && plan->service != RCX_SERVICE_XRC;
    plan->max_hold_time = settings->max_hold_time;
    plan->dm_size = rcx_min(settings->dm_size, plan->segment_size);
    plan->dm_count =
        plan->dm_size != 0 && rcx_caps_have_device_memory(in->caps) && !plan->fence_needs_read
            ? settings->dm_count
            : 0;
}

ucs_status_t rcx_plan_make(rcx_plan_t *plan, const rcx_plan_input_t *input, rcx_fault_t *fault)
{
    *plan = (rcx_plan_t){.service = input->settings->service};

    ucs_status_t status = plan_tags(plan, input, fault);
    if (status != UCS_OK)
        return status;
    plan_receive_ring(plan, input);
    plan_send_ring(plan, input);
    plan_completions(plan, input);
    plan_gets(plan, input);
    plan_reliability(plan, input);
    plan_ece(plan, input);

    status = rcx_plan_ordering(plan, input, fault);
    plan_data_path(plan, input);
    if (status == UCS_OK)
        status = plan_topology(plan, input, fault);
    plan_first_receives(plan, input);
    if (status == UCS_OK)
        status = plan_flow_control(plan, input, fault);
    if (status == UCS_OK)
        status = plan_overheads(plan, input, fault);
    if (status == UCS_OK && plan->service == RCX_SERVICE_DC)
        status = rcx_plan_dc(plan, input, fault);
    plan->xrc.connect_timeout = input->settings->xrc.connect_timeout;
    plan->xrc.least_window = rcx_min(input->settings->xrc.least_window, (uint64_t)plan->window);
    return status;
}
