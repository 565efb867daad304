/* SPDX-License-Identifier: BSD-3-Clause */
/* Deadlines in a heap, so that finding the next does not cost a look at each. */
#include "sim/base/timer.h"

static void place(struct timers *timers, struct timer *timer, uint32_t position)
{
    timers->heap[position] = timer;
    timer->position = position;
}

/* Fills the hole at a position, after moving it up or down to where the timer belongs. */
static void sift(struct timers *timers, struct timer *timer, uint32_t hole)
{
    struct timer *const *heap = timers->heap;

    for (; hole > 1 && heap[hole / 2]->deadline > timer->deadline; hole /= 2)
        place(timers, heap[hole / 2], hole);
    for (uint32_t child; (child = 2 * hole) <= timers->count; hole = child) {
        child += child < timers->count && heap[child + 1]->deadline < heap[child]->deadline;
        if (heap[child]->deadline >= timer->deadline)
            break;
        place(timers, heap[child], hole);
    }
    place(timers, timer, hole);
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline)
{
    timer->deadline = deadline;
    sift(timers, timer, timer_is_set(timer) ? timer->position : ++timers->count);
}

void timer_cancel(struct timers *timers, struct timer *timer)
{
    struct timer *last;

    if (!timer_is_set(timer))
        return;
    last = timers->heap[timers->count--];
    if (last != timer)
        sift(timers, last, timer->position);
    timer->position = 0;
}
