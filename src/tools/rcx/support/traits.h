/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port can do beyond a ConnectX-5, as its firmware tells it and not as rcx does. */
#ifndef TOOLS_RCX_SUPPORT_TRAITS_H
#define TOOLS_RCX_SUPPORT_TRAITS_H

#include "tools/rcx/support/domain.h"

enum paging {
    PAGING_NONE,
    PAGING_BY_QP,
    PAGING_BY_MEMORY,
};

struct traits {
    unsigned rc_ordering; /* the highest level */
    unsigned dc_ordering;
    bool can_force_ordering;
    bool has_ece;
    enum paging paging;
    bool is_roce;
    uint16_t adaptive_sls; /* on InfiniBand, a bit for each service level */
    unsigned bond_links;   /* 0 without a bond */
};

/* False, with nothing set, if the adapter takes no DEVX commands. */
bool traits_query(const struct device_name *port, struct traits *traits);

#endif
