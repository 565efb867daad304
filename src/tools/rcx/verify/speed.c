/* SPDX-License-Identifier: BSD-3-Clause */
/* Latency and message rate of 16-byte active messages between the two sides. Rank 0 times them. */
#include "tools/rcx/verify/checks.h"

enum {
    ROUNDS_PER_CLOCK_READ = 16,
    RATE_WINDOW = 4096,
};

static const double seconds_per_figure = 0.25;

/* A message's header tells rank 1 what to do about it. */
enum order {
    ORDER_NOTHING,
    ORDER_ANSWER,
    ORDER_STOP,
};

static ucs_status_t on_order(void *arg, void *data, size_t length, unsigned flags)
{
    (void)length;
    (void)flags;
    *(enum order *)arg = *(const uint8_t *)data;
    return UCS_OK;
}

static void give(struct side *side, enum order order)
{
    const uint64_t payload = 0;
    const uint64_t in_every_byte = order * UINT64_C(0x0101010101010101);
    while (side_must_retry(
        side, uct_ep_am_short(side->ep, VERIFY_AM_ID, in_every_byte, &payload, sizeof(payload)))) {
    }
}

static enum order await(struct side *side, enum order *inbox)
{
    while (*inbox == ORDER_NOTHING) {
        side_poll(side);
    }
    const enum order order = *inbox;
    *inbox = ORDER_NOTHING;
    return order;
}

/* The mean time to send `count` messages and get an answer to the last. */
static double round_us(struct side *side, enum order *inbox, unsigned count)
{
    const int64_t start = clock_ns();
    const struct deadline deadline = deadline_in(seconds_per_figure);
    unsigned rounds = 0;
    do {
        for (unsigned i = 1; i < count; i++) {
            give(side, ORDER_NOTHING);
        }
        give(side, ORDER_ANSWER);
        await(side, inbox);
        rounds++;
    } while (rounds * count % ROUNDS_PER_CLOCK_READ != 0 || !deadline_passed(deadline));
    return (double)(clock_ns() - start) / 1e3 / rounds;
}

bool check_speed(struct side *side)
{
    static enum order inbox;
    side_set_handler(side, on_order, &inbox);
    side_meet(side);
    if (side->rank == 0) {
        side->speed.latency_us = round_us(side, &inbox, 1) / 2;
        side->speed.millions_per_second = RATE_WINDOW / round_us(side, &inbox, RATE_WINDOW);
        give(side, ORDER_STOP);
    } else {
        while (await(side, &inbox) == ORDER_ANSWER) {
            give(side, ORDER_ANSWER);
        }
    }
    side_flush(side);
    return true;
}
