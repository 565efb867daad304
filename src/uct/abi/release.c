/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of versions. */
#include "uct/abi/release.h"

#include <stdio.h>

rcx_release_t rcx_release;

static void choose_defaults(unsigned minor)
{
    typeof(rcx_release.defaults) *to = &rcx_release.defaults;

    snprintf(to->allocators, sizeof(to->allocators), "ALLOC=%s",
             minor >= 14 ? "thp,mmap,heap" : "huge,thp,md,mmap,heap");
    snprintf(to->initiators, sizeof(to->initiators), "%d", minor >= 18 ? 32 : 8);
    snprintf(to->ece, sizeof(to->ece), "%s", minor >= 22 ? "auto" : "0");
    /* What stock tells UCP, which must pick the same protocols for rcx. */
    snprintf(to->send_overhead, sizeof(to->send_overhead), "%s,wqe_post:40ns",
             minor >= 14 ? "bcopy:5ns,cqe:20ns,db:40ns,wqe_fetch:350ns"
                         : "bcopy:0,cqe:0,db:0,wqe_fetch:0");
}

void rcx_release_choose(unsigned minor)
{
    rcx_release = (rcx_release_t){
        .minor = minor,
        .layout = {.callback = minor >= 16 ? 16 : 24,
                   .callback_queue = minor >= 16 ? 136 : 264,
                   .field = minor >= 17 ? 88 : 80,
                   .settings_entry = minor >= 15 ? 56 : 48,
                   .component_calls = minor >= 16 ? 40 : 32,
                   .pd_in_md = minor >= 16   ? 16
                               : minor == 15 ? 24
                                             : 32,
                   .quota_in_pool = minor >= 14 ? 44 : 28,
                   .rates_paths = minor >= 19},
        .inter_node_flag = minor >= 18 ? 1ULL << 54 : 0,
        .put_am_order_flag = minor == 22 ? 1ULL << 47 : 0,
        .speed_change_event = minor >= 21 ? 1 << 3 : 0,
        .auto_ece_word = minor >= 22 ? UINT32_MAX - 1 : UINT32_MAX,
        .has_ece = minor >= 14,
        .has_remote_flush = minor >= 14,
        .has_flush_feature = minor >= 15,
        .pools_have_growth_settings = minor >= 14,
        .marks_hexadecimal = minor >= 14,
        .has_reach_v2 = minor >= 15,
        .domain_passes_on_death = minor >= 14,
        .names_idle_atomic_id = minor >= 16,
        .dc_address_tells_of_reads = minor >= 17,
        .asks_for_ordering = minor >= 18,
        .knows_xdr = minor >= 20,
        .asks_for_port_speed = minor >= 21,
        .always_wants_best_route = minor >= 21,
        .send_loosens_fence = minor != 22,
        .send_ends_fence = minor >= 23,
        .relaxing_drops_ordered_keys = minor >= 23,
    };
    choose_defaults(minor);
}
