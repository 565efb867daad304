/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines what a port offers its connections, and what rcx takes of that. */
#include "tools/rcx/doctor/connections.h"

#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/support/traits.h"

#include <inttypes.h>

static const char *meaning_of(unsigned level)
{
    return level == 0   ? "all arrives in order"
           : level == 1 ? "the data of reads and writes may arrive out of order"
                        : "sends too may arrive out of order";
}

static void examine_ordering(const struct traits *traits, const char *port)
{
    const struct topic topic = {"ordering", port};
    if (traits->rc_ordering == 0 && traits->dc_ordering == 0) {
        found_ok(topic, "level 0 alone: %s", meaning_of(0));
    } else if (traits->can_force_ordering) {
        found_ok(topic, "up to level %u on RC and %u on DC; a QP can force its level",
                 traits->rc_ordering, traits->dc_ordering);
    } else {
        found(LEVEL_NOTE, topic,
              "Leave AR_ENABLE and DDP_ENABLE at their defaults, or update the firmware.",
              "up to level %u on RC and %u on DC; a QP cannot force its level, so the adapter's "
              "own setting may prevail",
              traits->rc_ordering, traits->dc_ordering);
    }
}

static void examine_routes(const struct traits *traits, const char *port)
{
    const struct topic bond = {"bond", port};
    const struct topic routing = {"routing", port};
    if (traits->bond_links != 0) {
        found_ok(bond, "one port over %u links", traits->bond_links);
    } else if (traits->is_roce) {
        found_ok(bond, "none");
    } else if (traits->adaptive_sls != 0) {
        found_ok(routing, "adaptive on the service levels in the mask 0x%04x",
                 traits->adaptive_sls);
    } else {
        found_ok(routing, "no service level is adaptive");
    }
}

void examine_traits(const struct device_name *port)
{
    static const char *const paging[] = {
        [PAGING_NONE] = "none on demand",
        [PAGING_BY_QP] = "on demand, with faults that belong to the QP (ODP 1)",
        [PAGING_BY_MEMORY] = "on demand, with faults that belong to the memory (ODP 2)",
    };
    struct traits traits;
    if (!traits_query(port, &traits)) {
        found(LEVEL_NOTE, (struct topic){"ordering", port->text}, "See the finding for devx.",
              "unknown without DEVX, as are ECE, paging and bonding");
        return;
    }
    examine_ordering(&traits, port->text);
    found_ok((struct topic){"ece", port->text}, "%s enhanced connection establishment",
             traits.has_ece ? "the adapter has" : "the adapter has no");
    found_ok((struct topic){"paging", port->text}, "%s", paging[traits.paging]);
    examine_routes(&traits, port->text);
}

void examine_opening(const struct trial *trial)
{
    const struct topic topic = {transport_is_dc(trial->transport) ? "dc-uses" : "rc-uses",
                                trial->port.text};
    const struct opening *opening = &trial->opening;
    char ece[32] = "no ECE options";
    if (opening->ece != 0) {
        snprintf(ece, sizeof(ece), "ECE options 0x%" PRIx32, opening->ece);
    }
    if (opening->was_logged) {
        found_ok(topic, "ordering level %u, %s (%s); %s", opening->ordering,
                 opening->forces_ordering ? "forced" : "not forced", meaning_of(opening->ordering),
                 ece);
    }
}
