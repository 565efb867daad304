/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios for an ordering level or ECE: whether they can run, and that they got it. */
#include "tools/rcx/verify/demand.h"

#include "tools/rcx/support/traits.h"
#include "tools/rcx/support/ucx.h"

enum {
    ORDERING_SINCE_MINOR = 18,
};

/* Hosts send these to each other. */
enum lack {
    LACKS_NOTHING,
    LACKS_DEVX,
    LACKS_ECE,
    LACKS_LEVEL_1,
    LACKS_LEVEL_2,
    LACKS_FORCE,
    LACKS_PLAIN_SL,
    LACKS_NEWER_UCX,
};

static const char *const reasons[] = {
    [LACKS_DEVX] = "the adapter has no DEVX",
    [LACKS_ECE] = "the adapter has no ECE",
    [LACKS_LEVEL_1] = "the adapter has no ordering level 1",
    [LACKS_LEVEL_2] = "the adapter has no ordering level 2",
    [LACKS_FORCE] = "the adapter cannot force a level below its highest",
    [LACKS_PLAIN_SL] = "every service level routes adaptively",
    [LACKS_NEWER_UCX] = "UCX before 1.18 leaves the ordering level to the adapter",
};

static unsigned level_of(enum demand demand)
{
    return demand - DEMANDS_LEVEL_0;
}

static enum lack lack_of_level(const struct traits *traits, unsigned highest, unsigned level)
{
    if (level > highest) {
        return level == 1 ? LACKS_LEVEL_1 : LACKS_LEVEL_2;
    }
    if (level == 0 && traits->adaptive_sls == UINT16_MAX) {
        return LACKS_PLAIN_SL;
    }
    if (highest > 0 && rcx_release.minor < ORDERING_SINCE_MINOR) {
        return LACKS_NEWER_UCX;
    }
    return level < highest && !traits->can_force_ordering ? LACKS_FORCE : LACKS_NOTHING;
}

static enum lack lack_of(const struct side *side, enum demand demand)
{
    struct traits traits;
    if (!traits_query(&side->domain.device, &traits)) {
        return LACKS_DEVX;
    }
    if (demand == DEMANDS_ECE) {
        return traits.has_ece ? LACKS_NOTHING : LACKS_ECE;
    }
    return lack_of_level(&traits,
                         transport_is_dc(side->transport) ? traits.dc_ordering : traits.rc_ordering,
                         level_of(demand));
}

void demand_skip_if_unmet(const struct side *side, enum demand demand)
{
    if (!demand_is_of_adapter(demand)) {
        return;
    }
    const uint8_t ours = lack_of(side, demand);
    uint8_t theirs;
    channel_send(side->channel, &ours, 1);
    channel_receive(side->channel, &theirs, 1);
    if (ours != LACKS_NOTHING) {
        skip("%s", reasons[ours]);
    }
    if (theirs != LACKS_NOTHING) {
        skip("on side %u, %s", 1 - side->rank,
             theirs < COUNT_OF(reasons) ? reasons[theirs] : "something is lacking");
    }
}

void demand_check(enum demand demand, struct opening opening)
{
    if (!demand_is_of_adapter(demand)) {
        return;
    }
    if (!opening.was_logged) {
        fail("the interface did not say what it uses");
    }
    if (demand == DEMANDS_ECE && opening.ece == 0) {
        fail("the adapter has ECE, but the interface asks for no options");
    }
    if (demand != DEMANDS_ECE && opening.ordering != level_of(demand)) {
        fail("the adapter has ordering level %u, but the interface took level %u", level_of(demand),
             opening.ordering);
    }
}
