/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the settings that have no effect on this port, adapter or UCX, so that none is ignored. */
#include "uct/ib/config/plan.h"

typedef struct {
    bool applies;
    const char *reason;
    const char *names[6];
} note_t;

void rcx_plan_note_unused_settings(const rcx_plan_t *plan, const rcx_plan_input_t *input)
{
    const rcx_settings_t *settings = input->settings;
    const rcx_address_t *address = &input->port->address;
    const note_t notes[] = {
        {!input->caps->ece && settings->ece != 0 && settings->ece != RCX_AUTO,
         "the adapter has no enhanced connection establishment.",
         {"ECE"}},
        {plan->service == RCX_SERVICE_XRC, "XRC has no such mode.", {"COALESCE"}},
        {plan->service != RCX_SERVICE_DC,
         "only DC answers on another service level.",
         {"REVERSE_SL"}},
        {!input->connects_by_devx, RCX_NEEDS_DEVX ".", {"EXP_BACKOFF", "LOG_ACK_REQ_FREQ"}},
        {!input->devx, RCX_NEEDS_DEVX ".", {"COUNTER_SET_ID"}},
        {!input->devx && plan->service != RCX_SERVICE_XRC && plan->tx.scatter == 0 &&
             settings->tx.scatter != 0,
         "without DEVX, RX_INLINE=0 turns it off too.",
         {"TX_INLINE_RESP"}},
        {!rcx_release.pools_have_growth_settings,
         "the memory pools of UCX 1.13 grow by a fixed step.",
         {"TX_MAX_CHUNK_SIZE", "TX_GROW_FACTOR", "RX_MAX_CHUNK_SIZE", "RX_GROW_FACTOR"}},
        {address->ethernet,
         "the port is RoCE, and this is for InfiniBand.",
         {"PKEY", "LID_PATH_BITS", "FLID_ROUTE"}},
        {!address->ethernet,
         "the port is InfiniBand, and this is for RoCE.",
         {"ROCE_REACHABILITY_MODE", "ROCE_LOCAL_SUBNET", "ROCE_SUBNET_PREFIX_LEN", "ROCE_SUBNETS",
          "ROCE_PATH_FACTOR"}},
        {address->ethernet && input->port->reach_mode != RCX_REACH_BY_SUBNET,
         "ROCE_REACHABILITY_MODE is not local_subnet.",
         {"ROCE_SUBNET_PREFIX_LEN"}},
        {!address->has_guid,
         "packets have no routing header; see IS_GLOBAL.",
         {"TRAFFIC_CLASS", "HOP_LIMIT"}},
        {settings->port.address_type ==
             (address->ethernet ? RCX_ADDRESS_LOCAL : RCX_ADDRESS_ETHERNET),
         "the port has the other link layer.",
         {"ADDR_TYPE"}},
        {!plan->coalesces, "COALESCE is n.", {"MAX_HOLD_TIME"}},
        {!settings->flow_control,
         "FC_ENABLE is n.",
         {"FC_WND_SIZE", "FC_SOFT_THRESH", "FC_HARD_THRESH"}},
        {settings->tags == UCS_NO || input->caps->tag_list_size == 0,
         "tag matching is off; see TM_ENABLE.",
         {"TM_LIST_SIZE", "TM_SEG_SIZE", "TM_MP_NUM_STRIDES"}},
        {plan->tags != 0 && plan->strides == 1,
         "multi-packet receives are off; see TM_MP_SRQ_ENABLE.",
         {"TM_MP_NUM_STRIDES"}},
        {plan->strides != 1,
         "multi-packet receives always go to buffers of one MTU.",
         {"SEG_SIZE"}},
        {!rcx_caps_have_device_memory(input->caps) && settings->dm_count != 0 &&
             settings->dm_size != 0,
         "the adapter has no device memory.",
         {"DM_SIZE", "DM_COUNT"}},
    };

    for (const note_t *note = notes; note != notes + RCX_COUNT_OF(notes); note++) {
        for (size_t i = 0; note->applies && note->names[i] != NULL; i++)
            rcx_note_idle(settings, note->names[i], note->reason);
    }
}
