/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's event goes to stock's memory domain, which may not know it. So rcx asks the port. */
#include "uct/ib/iface/speed.h"

static uint64_t speed_now(const rcx_iface_t *iface)
{
    return iface->rated_state.speed == 0 ? 0 : rcx_md_port_speed(&iface->md, iface->port.number);
}

static void on_tick(rcx_ticker_t *ticker, uint64_t number)
{
    rcx_iface_t *iface = rcx_container_of(ticker, rcx_iface_t, speed.ticker);
    uint64_t speed = speed_now(iface);

    (void)number;
    if (speed == iface->speed.last_seen)
        return;
    iface->speed.last_seen = speed;
    rcx_task_add(&iface->slow, RCX_TASK_SPEED_CHANGED);
}

void rcx_speed_watch(rcx_iface_t *iface, const uct_iface_params_t *params)
{
    /* Without DEVX there is no telling a bond from a plain port. */
    bool may_be_bonded =
        iface->port.address.ethernet && (iface->caps.lag_ports != 0 || !iface->caps.devx);

    if (!may_be_bonded || iface->rated_state.speed == 0 ||
        !(params->field_mask & UCT_IFACE_PARAM_FIELD_ASYNC_EVENT_CB) ||
        params->async_event_cb == NULL)
        return;
    iface->speed.on_change = params->async_event_cb;
    if (params->field_mask & UCT_IFACE_PARAM_FIELD_ASYNC_EVENT_ARG)
        iface->speed.arg = params->async_event_arg;
    iface->speed.last_seen = iface->rated_state.speed;
    iface->speed.ticker.on_tick = on_tick;
    /* If UCX has no timer, the monitor says so. */
    rcx_ticker_start(&iface->speed.ticker);
}

void rcx_speed_unwatch(rcx_iface_t *iface)
{
    rcx_ticker_stop(&iface->speed.ticker);
}

void rcx_speed_tell(rcx_iface_t *iface)
{
    rcx_task_drop(&iface->slow, RCX_TASK_SPEED_CHANGED);
    iface->speed.on_change(iface->speed.arg, rcx_release.speed_change_event);
}

rcx_rating_t rcx_speed_rating(const rcx_iface_t *iface, bool for_gets)
{
    rcx_port_state_t state = iface->rated_state;
    rcx_md_facts_t facts;

    /* A port that is down has no speed, and keeps its first rating. */
    state.speed = speed_now(iface);
    if (state.speed == iface->rated_state.speed || state.speed == 0 ||
        rcx_md_facts(iface->base.md, iface->base.worker, &state, &facts) != UCS_OK)
        facts = iface->facts;
    return for_gets ? facts.for_gets : facts.for_others;
}
