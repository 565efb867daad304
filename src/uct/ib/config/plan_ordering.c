/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides what may arrive out of order, and what a fence must then do. */
#include "uct/ib/config/plan.h"
#include "uct/ib/config/setting_type.h"

/* Why an interface cannot have a level, or NULL. */
static const char *lack_of(const rcx_plan_input_t *in, rcx_ordering_level_t level)
{
    /* A DCT of verbs takes no firmware command, and its initiators must agree with it. */
    bool needs_verbs =
        !in->connects_by_devx || (!in->devx && in->settings->service == RCX_SERVICE_DC);

    if (in->settings->service == RCX_SERVICE_XRC)
        return "XRC keeps to the adapter's own order of data";
    if (!rcx_release.asks_for_ordering)
        return "UCX before 1.18 leaves the order of data to the adapter's own setting";
    if (in->connects_by_devx && in->caps->ordering < level)
        return level == RCX_UNORDERED_ALL ? "the adapter has no direct data placement"
                                          : "the adapter has no adaptive routing";
    if (level == RCX_UNORDERED_RDMA)
        return in->connects_by_devx ? NULL : RCX_NEEDS_DEVX;
    if (needs_verbs && !in->caps->verbs_place_directly)
        return "it needs DEVX queues, or an adapter and verbs that offer it";
    if (in->connects_by_devx && in->settings->adaptive_routing == UCS_NO)
        return "AR_ENABLE is n";
    return NULL;
}

/*
 * The highest level that the adapter and the settings allow, as stock takes it. Where stock would
 * refuse to open, because a demand cannot be met or forced, this makes a note.
 */
static rcx_ordering_t choose_ordering(const rcx_plan_input_t *in)
{
    unsigned long routing = in->settings->adaptive_routing;
    unsigned long placement = in->settings->direct_placement;
    const char *no_routing = lack_of(in, RCX_UNORDERED_RDMA);
    rcx_ordering_level_t level = RCX_ORDERED;

    /* On InfiniBand the service level answers for AR_ENABLE. */
    if (rcx_plan_negotiate(in, "AR_ENABLE",
                           routing == UCS_YES && !in->port->address.ethernet ? UCS_TRY : routing,
                           no_routing))
        level = RCX_UNORDERED_RDMA;
    if (rcx_plan_negotiate(in, "DDP_ENABLE", placement, lack_of(in, RCX_UNORDERED_ALL)))
        level = RCX_UNORDERED_ALL;
    if (no_routing != NULL)
        return (rcx_ordering_t){level, .forced = level == RCX_UNORDERED_ALL};

    bool by_routing = routing == UCS_YES || routing == UCS_NO;
    bool insists = by_routing || level < in->caps->ordering ||
                   (placement == UCS_YES && level == RCX_UNORDERED_ALL);
    if (insists && !in->caps->can_force_ordering)
        rcx_note(in->settings->notes, by_routing ? "AR_ENABLE" : "DDP_ENABLE", RCX_NOTE_CHANGE,
                 "cannot be forced on this adapter, whose own setting may prevail");
    return (rcx_ordering_t){level, .forced = insists && in->caps->can_force_ordering};
}

static void plan_fences(rcx_plan_t *plan, const rcx_plan_input_t *in)
{
    rcx_ordering_t ordering = plan->reliability.ordering;
    bool has_no_ordered_key =
        in->caps->relaxed_keys_alone || in->md->settings.has_relaxed_keys_alone;
    bool relaxed = in->md->settings.may_relax_ordering || has_no_ordered_key;
    /* The administrator may have turned it on for every QP that does not force the matter. */
    bool may_reorder =
        ordering.level != RCX_ORDERED || (in->caps->ordering != RCX_ORDERED && !ordering.forced);

    /* Without DEVX there is no telling, so whoever asks for fences gets the stronger kind. */
    may_reorder |= !in->caps->devx && in->settings->fence == RCX_FENCE_WEAK;
    if (in->settings->fence == RCX_FENCE_WEAK ||
        (in->settings->fence == RCX_FENCE_AUTO &&
         (relaxed || may_reorder || rcx_caps_have_pci_atomics(in->caps))))
        plan->fence_flag = may_reorder ? RCX_WQE_STRONG_ORDER : RCX_WQE_FENCE;
    /* An acknowledged relaxed write may still be on its way to memory. */
    plan->fence_on_flush = relaxed && plan->fence_flag != 0;
    plan->fence_needs_read = has_no_ordered_key;
}

static ucs_status_t plan_service_level(const rcx_plan_input_t *in, rcx_fault_t *fault)
{
    unsigned long wish = in->settings->adaptive_routing;
    unsigned long level = in->settings->port.service_level;
    unsigned allowed = level == RCX_AUTO ? 0xffff : 1U << level;
    unsigned fitting =
        allowed & (wish == UCS_NO ? ~in->caps->adaptive_sls : in->caps->adaptive_sls);

    /* Ethernet has no service levels to choose from; there the QP's own request is all. */
    if (in->port->address.ethernet)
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

ucs_status_t rcx_plan_ordering(rcx_plan_t *plan, const rcx_plan_input_t *input, rcx_fault_t *fault)
{
    plan->reliability.ordering = choose_ordering(input);
    plan_fences(plan, input);
    return plan_service_level(input, fault);
}
