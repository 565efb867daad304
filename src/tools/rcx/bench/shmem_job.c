/* SPDX-License-Identifier: BSD-3-Clause */
/* The job that puts windows of messages through Open MPI's OpenSHMEM. */
#include "tools/rcx/bench/ranks.h"

enum {
    CONNECTING_ROUNDS = 4,
};

struct shmem {
    struct ranks ranks;
    uint8_t *source, *target;
    void (*put)(void *, const void *, size_t, int);
    void (*progress)(void);
    void (*quiet)(void);
};

/* Waiting in shmem_quiet is not measured, but for the progress call with which it starts. */
static void put_window(struct traffic *traffic, struct meter *meter)
{
    const struct shmem *self = ucs_container_of(traffic, struct shmem, ranks.traffic);
    const size_t size = self->ranks.job->row.size;
    const int64_t start = clock_ns();
    for (size_t i = 0; i < traffic->window; i++) {
        meter_count_call(meter, PHASE_POST, (uintptr_t)self->put);
        self->put(self->target + i * size, self->source + i * size, size, 1);
    }
    meter_count_call(meter, PHASE_POST, (uintptr_t)self->progress);
    self->progress();
    meter_add_time(meter, PHASE_POST, start);

    meter_release_adapter(meter);
    self->quiet();
    meter_hold_adapter(meter);
}

static void do_nothing(struct ranks *ranks)
{
    (void)ranks;
}

void run_shmem_job(struct job *job)
{
    static struct shmem self = {.ranks.traffic.run_burst = put_window};
    struct ranks *ranks = &self.ranks;
    ranks_load(ranks, job, "liboshmem.so.40");
    self.put = ranks_symbol(ranks, "shmem_putmem_nbi");
    self.progress = ranks_symbol(ranks, "opal_progress");
    self.quiet = ranks_symbol(ranks, "shmem_quiet");
    void (*init)(void) = ranks_symbol(ranks, "shmem_init");
    int (*my_pe)(void) = ranks_symbol(ranks, "shmem_my_pe");
    void *(*allocate_shared)(size_t) = ranks_symbol(ranks, "shmem_malloc");
    void (*barrier)(void) = ranks_symbol(ranks, "shmem_barrier_all");
    void (*finalize)(void) = ranks_symbol(ranks, "shmem_finalize");

    init();
    ranks->rank = my_pe();
    self.source = allocate(job->row.window, job->row.size + 1);
    self.target = allocate_shared(job->row.window * (job->row.size + 1));
    for (int round = 0; round < CONNECTING_ROUNDS; round++) {
        self.put(self.target, self.source, 1, 1 - ranks->rank);
        barrier();
    }
    ranks_run(ranks, do_nothing);
    finalize();
}
