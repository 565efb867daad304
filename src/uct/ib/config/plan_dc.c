/* SPDX-License-Identifier: BSD-3-Clause */
/* Resolves the settings that DC alone has. */
#include "uct/ib/config/plan.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t plan_quota(const rcx_settings_t *settings)
{
    uint64_t endless = UINT64_C(1) << 62;

    if (settings->dc.policy == RCX_POLICY_DCS)
        return endless;
    if (settings->dc.policy != RCX_POLICY_DCS_QUOTA)
        rcx_note(settings->notes, "TX_POLICY", RCX_NOTE_CHANGE,
                 "shares an initiator among peers, which rcx never does; using dcs_quota");
    return rcx_min(rcx_max(settings->dc.quota, 1), endless);
}

static uint8_t plan_dct_port(const rcx_plan_input_t *in)
{
    const char *wish = in->settings->dc.dct_affinity;
    unsigned ports = in->caps->lag_ports;
    char *end;
    unsigned long number = strtoul(wish, &end, 10);

    /* It need only spread the ranks of a node. */
    if (strcmp(wish, "random") == 0)
        number = 1 + getpid() % rcx_max(ports, 1);
    else if (strcmp(wish, "default") == 0)
        return in->port->number;
    else if (*end != '\0')
        number = 0;

    if (number >= 1 && number <= rcx_max(ports, 1))
        return ports != 0 ? number : in->port->number;
    rcx_note(in->settings->notes, "DCT_PORT_AFFINITY", RCX_NOTE_CHANGE,
             "is not default, random or a port of a bond; using default");
    return in->port->number;
}

static bool dcis_choose_port(const rcx_plan_input_t *in)
{
    unsigned long wish = in->settings->dc.dci_affinity;

    return in->connects_by_devx && wish != UCS_NO &&
           in->caps->lag_mode <= (wish == UCS_YES ? RCX_LAG_BY_HASH : RCX_LAG_BY_QUEUE);
}

ucs_status_t rcx_plan_dc(rcx_plan_t *plan, const rcx_plan_input_t *input, rcx_fault_t *fault)
{
    const rcx_dc_settings_t *settings = &input->settings->dc;
    const rcx_port_t *port = input->port;
    unsigned version = rcx_md_dc_version(input->md);
    const char *no_handshake = version == 1   ? "the adapter has only the first version of DC"
                               : !input->devx ? RCX_NEEDS_DEVX
                                              : NULL;

    /* Behind a router, all senders have one LID. */
    if (plan->strides > 1 && port->address.has_guid)
        return rcx_fail_call(fault,
                             "telling apart the fragments of routed messages (TM_MP_SRQ_ENABLE)",
                             EOPNOTSUPP, (rcx_demand_t){0});

    plan->dc = (rcx_dc_plan_t){
        .initiators = settings->initiators,
        .quota = plan_quota(input->settings),
        .request_ticks = (uint64_t)fmin(fmax(ceil(settings->request_timeout), 1), UINT32_MAX),
        .version = version,
        .reverse_sl = settings->reverse_sl == RCX_AUTO ? port->service_level : settings->reverse_sl,
        .dct_port = plan_dct_port(input),
        .short_av = settings->short_av && input->caps->short_av && !port->address.has_guid,
        .on_any_port = !dcis_choose_port(input),
        .dci_handshake =
            rcx_plan_negotiate(input, "DCI_FULL_HANDSHAKE", settings->dci_handshake, no_handshake),
        .dct_handshake =
            rcx_plan_negotiate(input, "DCT_FULL_HANDSHAKE", settings->dct_handshake, no_handshake),
    };
    return UCS_OK;
}
