/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters, kept for this process and for each `mlx5sim run --stats` above it. */
#include "sim/base/counters.h"

#include <stdlib.h>
#include <sys/shm.h>

#define MAX_NESTED_RUNS 8

#define COUNTER_NAME(name) #name,
const char *const counter_names[NUM_COUNTERS] = {SIM_COUNTERS(COUNTER_NAME)};

static struct counters own;
static struct counters *totals[MAX_NESTED_RUNS];
static unsigned num_totals;

void counters_attach(void)
{
    const char *ids = getenv(COUNTERS_VARIABLE);

    while (ids && num_totals < MAX_NESTED_RUNS) {
        struct shmid_ds segment;
        char *end;
        int id = (int)strtol(ids, &end, 10);

        if (end == ids)
            break;
        ids = end;
        /* A process that outlives its command finds the segment gone. */
        if (shmctl(id, IPC_STAT, &segment) != 0 || segment.shm_segsz != sizeof(own))
            continue;
        totals[num_totals] = shmat(id, NULL, 0);
        if ((intptr_t)totals[num_totals] != -1)
            num_totals++;
    }
}

void counters_forget(void)
{
    own = (struct counters){0};
}

void counter_add(enum counter counter, int64_t amount)
{
    __atomic_fetch_add(&own.values[counter], amount, __ATOMIC_RELAXED);
    for (unsigned i = 0; i < num_totals; i++)
        __atomic_fetch_add(&totals[i]->values[counter], amount, __ATOMIC_RELAXED);
}

uint64_t counter_read(enum counter counter)
{
    return __atomic_load_n(&own.values[counter], __ATOMIC_RELAXED);
}
