/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters, kept for this process and for each `mlx5sim run --stats` above it. */
#ifndef SIM_BASE_COUNTERS_H
#define SIM_BASE_COUNTERS_H

#include <stdint.h>

/* Holds the ids of the System V segments in which the commands sum their processes' counters. */
#define COUNTERS_VARIABLE "MLX5SIM_STATS"

/* clang-format off */
#define SIM_COUNTERS(X) \
    X(doorbells) X(blueflame_writes) X(cq_arms) X(wqes) X(wqes_nop) X(wqes_send) \
    X(wqes_send_imm) X(wqes_rdma_write) X(wqes_rdma_write_imm) X(wqes_rdma_read) \
    X(wqes_atomic_cs) X(wqes_atomic_fa) X(wqes_atomic_masked_cs) X(wqes_atomic_masked_fa) \
    X(wqes_tag_matching) X(wqes_fenced) X(cqes) X(cqes_error) X(cqes_inline) X(cqes_compressed) \
    X(cq_events) X(cq_overruns) X(tag_appends) X(tag_removes) X(tag_syncs) X(tag_matches) \
    X(tag_unexpected) X(tag_rendezvous) X(receives) X(receives_cyclic) X(receive_strides) \
    X(dm_reads) X(bytes_sent) X(packets_lost) X(retransmits) X(rnr_naks) X(writes_reordered) \
    X(commands) X(commands_failed) X(devx_commands) X(strict_violations) X(live_objects) \
    X(live_qps) X(live_cqs) X(live_mkeys) X(live_uars) X(pinned_bytes) X(engine_rounds) \
    X(engine_steps) X(wqes_dc) X(dc_connects) X(dc_key_violations) X(dc_aborts) \
    X(live_dc_connections) X(reads_reordered) X(receives_reordered) X(writes_unflushed) \
    X(bond_link1_packets) X(bond_link2_packets) X(bond_failovers) X(cm_connections) \
    X(wqes_xrc) X(wqes_umr) X(wqes_send_invalidate) X(keys_invalidated)
/* clang-format on */

enum counter {
#define COUNTER_ENUMERATOR(name) COUNTER_##name,
    SIM_COUNTERS(COUNTER_ENUMERATOR) NUM_COUNTERS
};

struct counters {
    uint64_t values[NUM_COUNTERS];
};

extern const char *const counter_names[NUM_COUNTERS];

void counters_attach(void);
/* A child of fork starts from zero. */
void counters_forget(void);

void counter_add(enum counter counter, int64_t amount);
uint64_t counter_read(enum counter counter);

static inline void count(enum counter counter)
{
    counter_add(counter, 1);
}

#endif
