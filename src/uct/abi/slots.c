/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls libuct on an interface whose every slot only notes its own number. */
#include "uct/abi/slots.h"

static int slots[RCX_PRIVATE_CALLS];
static int answered;

#define WITNESS(row, column)                                                                       \
    static long witness_##row##column(void)                                                        \
    {                                                                                              \
        answered = 8 * (row) + (column);                                                           \
        return 0;                                                                                  \
    }
#define ADDRESS(row, column) (rcx_slot_call_t) witness_##row##column,

/* clang-format off */
#define EIGHT(each, row)                                                                           \
    each(row, 0) each(row, 1) each(row, 2) each(row, 3)                                            \
    each(row, 4) each(row, 5) each(row, 6) each(row, 7)
#define ALL(each) EIGHT(each, 0) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3)

ALL(WITNESS)
static const rcx_internal_ops_t witnesses = {{ALL(ADDRESS)}, NULL};
/* clang-format on */

static const struct {
    const char *name;
    bool takes_ep;
} dispatchers[RCX_PRIVATE_CALLS] = {
    [RCX_CALL_QUERY] = {"uct_iface_query_v2", false},
    [RCX_CALL_ESTIMATE] = {"uct_iface_estimate_perf", false},
    [RCX_CALL_INVALIDATE] = {"uct_ep_invalidate", true},
    [RCX_CALL_CONNECT] = {"uct_ep_connect_to_ep_v2", true},
    [RCX_CALL_IS_REACHABLE] = {"uct_iface_is_reachable_v2", false},
    [RCX_CALL_IS_CONNECTED] = {"uct_ep_is_connected", true},
    [RCX_CALL_PUT_LIST] = {"uct_ep_put_sgl_zcopy", true},
    [RCX_CALL_GET_LIST] = {"uct_ep_get_sgl_zcopy", true},
};

static int find_slot(const char *name, bool takes_ep)
{
    /* As many arguments as the longest takes. Only the question of reach is looked into. */
    typedef void dispatcher_t(void *, const void *, long, long, long, long, long, long, long, long);
    dispatcher_t *dispatcher = dlsym(rcx_ucx.uct, name);
    rcx_uct_iface_t iface = {.internal_ops = &witnesses};
    uct_ep_t ep = {&iface.public_part};
    const rcx_reach_params_t params = {.given = RCX_REACH_DEVICE | RCX_REACH_IFACE};

    answered = RCX_NO_SLOT;
    if (dispatcher != NULL)
        dispatcher(takes_ep ? (void *)&ep : (void *)&iface, &params, 0, 0, 0, 0, 0, 0, 0, 0);
    return answered;
}

bool rcx_v2_find_slots(void)
{
    for (rcx_private_call_t call = 0; call < RCX_CALL_REFRESH_VFS; call++) {
        bool would_abort = call == RCX_CALL_IS_REACHABLE && !rcx_release.has_reach_v2;

        slots[call] = would_abort ? RCX_NO_SLOT
                                  : find_slot(dispatchers[call].name, dispatchers[call].takes_ep);
    }

    /* No exported call leads to this one. It has always followed the estimate. */
    slots[RCX_CALL_REFRESH_VFS] = slots[RCX_CALL_ESTIMATE] + 1;
    for (rcx_private_call_t call = 0; call < RCX_CALL_REFRESH_VFS; call++) {
        if (slots[call] == slots[RCX_CALL_REFRESH_VFS])
            return false;
    }
    return slots[RCX_CALL_ESTIMATE] != RCX_NO_SLOT && slots[RCX_CALL_INVALIDATE] != RCX_NO_SLOT;
}

int rcx_slot_of(rcx_private_call_t call)
{
    return slots[call];
}
