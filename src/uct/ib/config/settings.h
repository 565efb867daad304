/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport's settings, under stock's names. */
#ifndef RCX_CONFIG_SETTINGS_H
#define RCX_CONFIG_SETTINGS_H

#include "uct/ib/base/port.h"

enum {
    RCX_MAX_SEGMENT = 65535, /* a receive CQE has 16 bits for the length */
    RCX_MAX_GROWTH = 1 << 20 /* buffers in one allocation */
};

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

typedef enum {
    RCX_POLICY_DCS,
    RCX_POLICY_DCS_QUOTA /* the rest of stock's follow */
} rcx_dci_policy_t;

typedef struct {
    unsigned long initiators, policy, quota, short_av, reverse_sl;
    unsigned long dci_affinity, dci_handshake, dct_handshake;
    const char *dct_affinity;
    double request_timeout;
    const char *keepalive_handshake, *seed, *channels, *capacity; /* mean nothing to rcx */
} rcx_dc_settings_t;

typedef struct {
    rcx_uct_iface_config_t base;
    rcx_port_settings_t port;
    rcx_direction_settings_t tx, rx;
    unsigned long segment_size, first_receives, rx_batch, compress_both;
    unsigned long mmio_mode, dm_size, dm_count, counter_set, adaptive_routing;
    const char *send_overhead;

    unsigned long reads, retries, rnr_retries, log_backoff, log_ack_frequency, direct_placement,
        ece;
    double timeout, rnr_timeout;
    unsigned long fence, max_get, get_bytes, poll_always, moderation, cq_length, max_bbs;
    unsigned long flow_control, window;
    double soft_threshold, hard_threshold;
    const char *srq_topologies;

    unsigned long tags, tag_list_size, tag_segment_size, multi_packet, strides;
    unsigned long simd, counters, trace, coalesce;
    double failure_grace, max_hold_time;
    rcx_dc_settings_t dc;
    struct {
        double connect_timeout;
        unsigned long least_window;
    } xrc;

    /* Settings of stock that mean nothing to rcx. */
    const char *tx_batch, *min_inline, *min_sge, *get_operations;

    rcx_service_t service;
    rcx_notes_t *notes; /* on those that the user has changed */
} rcx_settings_t;

/* What libucs fills from the table: in the place of each of our values, the text that was typed. */
typedef union {
    rcx_uct_iface_config_t base;
    char *typed[sizeof(rcx_settings_t) / sizeof(char *)];
} rcx_config_t;

extern const rcx_setting_t *const rcx_settings_tables[RCX_SERVICES];

/* Whether no version of stock has it. */
bool rcx_setting_is_rcx_only(const rcx_setting_t *field);

/* Starts the help of a setting that never has one. */
#define RCX_NO_EFFECT "No effect: "

/* Each value is within its range, unless that is RCX_UNBOUNDED. Texts point into `config`. */
void rcx_settings_read(rcx_service_t service, const rcx_config_t *config, rcx_settings_t *settings,
                       rcx_notes_t *notes);

void rcx_note_idle(const rcx_settings_t *settings, const char *name, const char *reason);

#endif
