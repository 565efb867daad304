/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport's settings, under stock's names, as the user gave them. */
#ifndef RCX_CONFIG_SETTINGS_H
#define RCX_CONFIG_SETTINGS_H

#include "uct/ib/base/port.h"

typedef enum {
    RCX_FENCE_NONE,
    RCX_FENCE_WEAK,
    RCX_FENCE_AUTO
} rcx_fence_mode_t;
typedef enum {
    RCX_SIMD_AUTO,
    RCX_SIMD_AVX2,
    RCX_SIMD_PORTABLE
} rcx_simd_t;

typedef struct {
    unsigned long queue_length, max_poll, scatter, compress;
    unsigned long max_buffers, buffers_per_chunk, max_chunk_size;
    double grow_factor;
} rcx_direction_settings_t;

typedef struct {
    rcx_uct_iface_config_t base;
    rcx_port_settings_t port;
    rcx_direction_settings_t tx, rx;
    unsigned long segment_size, rx_batch, compress_both;
    unsigned long mmio_mode, dm_size, dm_count, counter_set, adaptive_routing;
    char *send_overhead;

    unsigned long reads, retries, rnr_retries, log_backoff, log_ack_frequency, direct_placement;
    double timeout, rnr_timeout;
    unsigned long fence, max_get, get_bytes, poll_always, moderation, cq_length, max_blocks;
    unsigned long flow_control, window;
    double soft_threshold, hard_threshold;
    char *srq_topologies;

    unsigned long tags, tag_list_size, tag_segment_size, multi_packet, strides;
    unsigned long simd, counters, trace;
    double failure_grace;

    /* Settings of stock that mean nothing to rcx. */
    char *tx_batch, *min_inline, *min_sge, *reverse_sl, *ece, *get_operations;
} rcx_settings_t;

extern ucs_config_field_t rcx_settings_table[];

/* Warns, once in a process, if the setting differs from its default. */
void rcx_settings_note_unused(const rcx_settings_t *settings, const char *name, const char *reason);

/* Does that for each setting that never has an effect. */
void rcx_settings_note_inert(const rcx_settings_t *settings);

#endif
