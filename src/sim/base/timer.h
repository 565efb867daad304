/* SPDX-License-Identifier: BSD-3-Clause */
/* Deadlines in a heap, so that finding the next does not cost a look at each. */
#ifndef SIM_BASE_TIMER_H
#define SIM_BASE_TIMER_H

#include <stdbool.h>
#include <stdint.h>

struct timer {
    uint64_t deadline;
    uint32_t position; /* in the heap; 0 unless it is set */
};

struct timers {
    struct timer **heap; /* from 1; the owner gives it room for every timer */
    uint32_t count;
};

/* Sets a timer, or moves one that is set. */
void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline);
void timer_cancel(struct timers *timers, struct timer *timer);

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->position != 0;
}

/* NULL if none is set. */
static inline struct timer *timers_first(const struct timers *timers)
{
    return timers->count ? timers->heap[1] : 0;
}

#endif
