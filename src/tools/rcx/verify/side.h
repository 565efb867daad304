/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One of the two processes of a scenario. Both run the same checks at the same time, so each is
 * the initiator and the target of every operation.
 */
#ifndef TOOLS_RCX_VERIFY_SIDE_H
#define TOOLS_RCX_VERIFY_SIDE_H

#include "tools/rcx/support/clock.h"
#include "tools/rcx/support/node.h"
#include "tools/rcx/support/outcome.h"
#include "tools/rcx/support/region.h"
#include "tools/rcx/verify/channel.h"
#include "tools/rcx/verify/scenario.h"

enum {
    AREA_SIZE = 4 << 20,
    VERIFY_AM_ID = 2,
};

struct speed {
    double latency_us;
    double millions_per_second;
};

struct side {
    unsigned rank;
    enum transport transport;
    unsigned stream_length;
    struct channel channel;
    struct domain domain;
    struct node node;
    uct_ep_h ep;
    bool has_flush_key; /* the peer's, on RC */

    /* Every transfer goes from one side's source to the same offset in the other's window. */
    struct region source;
    struct region window;
    struct remote_region peer_source;
    struct remote_region peer_window;

    uct_completion_t completion; /* shared by all operations; it rests at a count of 1 */
    struct deadline deadline;    /* of the current check */
    unsigned idle_polls;
    struct speed speed;
};

/* Opens the transport and connects to the peer. `extra` is as for node_open. */
void side_open(struct side *side, const struct scenario *scenario, const char *device,
               const uct_iface_params_t *extra);
void side_close(struct side *side);

/* What the source of the given rank holds at an offset. Never 0. */
uint8_t source_byte(unsigned rank, size_t offset);

/* Clears the window, renews the deadline, and waits for the peer to do the same. */
void side_begin_check(struct side *side);

void side_check_deadline(const struct side *side);

/* Progresses once. Fails if the deadline has passed or the peer is gone. */
void side_poll(struct side *side);

/* For `while (side_must_retry(side, post(...)))`: polls if resources ran out, fails on an error. */
bool side_must_retry(struct side *side, ucs_status_t status);

/* The same for an operation that was given side->completion. */
bool side_must_retry_async(struct side *side, ucs_status_t status);

/* Waits until all that this side posted is complete. */
void side_flush(struct side *side);

/* Each of these waits for the peer to call it too, and progresses meanwhile. */
uint64_t side_swap(struct side *side, uint64_t value);
uint64_t side_agree_on_least(struct side *side, uint64_t value);
struct remote_region side_swap_regions(struct side *side, const struct region *ours);
void side_meet(struct side *side);

void side_set_handler(struct side *side, uct_am_callback_t handler, void *arg);

#endif
