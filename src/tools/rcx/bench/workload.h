/* SPDX-License-Identifier: BSD-3-Clause */
/* One-way traffic from a sender to a receiver in the same thread. */
#ifndef TOOLS_RCX_BENCH_WORKLOAD_H
#define TOOLS_RCX_BENCH_WORKLOAD_H

#include "tools/rcx/bench/meter.h"

#include <ucp/api/ucp.h>

/* The arguments of one call, made ready beforehand so that the counted code only loads them. */
struct message {
    uct_completion_t completion;
    union {
        uct_ep_h uct;
        ucp_ep_h ucp;
    } ep;
    uct_iov_t iov;
    uint8_t *target;
    uct_rkey_t rkey;
    struct workload *workload;
};

typedef ucs_status_t (*post_function)(struct message *message);
typedef unsigned (*progress_function)(struct workload *workload);

struct workload {
    struct traffic traffic;

    /* Not measured: updates the first messages (optional), and says whether all are done. */
    void (*prepare)(struct workload *workload, unsigned count);
    bool (*is_done)(const struct workload *workload);

    /* Measured. All but `post` may be NULL. */
    post_function post;
    bool posts_all_at_once; /* as a list, given the first */
    post_function post_receive;
    post_function open_batch;
    post_function close_batch;
    progress_function progress_receiver;
    progress_function progress_sender;

    /* What coalescing has held back leaves only then, so both sides make that call first. */
    bool ends_burst_by_progress;

    uint64_t sent; /* with the messages that are prepared */
    unsigned prepared;
    struct message messages[MAX_WINDOW];
};

/* A workload's traffic.run_burst. */
void workload_run_burst(struct traffic *traffic, struct meter *meter);

/* Sends up to a window of messages with the adapter running, and polls until they are done. */
void workload_send(struct workload *workload, unsigned count);

/* Measures all that the job asks for. */
void workload_measure(struct workload *workload, struct job *job);

#endif
