/* SPDX-License-Identifier: BSD-3-Clause */
/* One measurement: a row of the table on one transport, made in a process of its own. */
#ifndef TOOLS_RCX_BENCH_JOB_H
#define TOOLS_RCX_BENCH_JOB_H

#include "tools/rcx/support/domain.h"
#include "tools/rcx/support/outcome.h"
#include "tools/rcx/support/transport.h"

#include <limits.h>
#include <semaphore.h>

enum {
    BURST = 32, /* the usual window */
    MAX_WINDOW = 128,
    /* By default, credits, signalling and reposting all repeat after this many bursts. */
    CYCLE_BURSTS = 12,
    CYCLE_MESSAGES = CYCLE_BURSTS * BURST,
};

enum operation {
    OP_AM_SHORT,
    OP_AM_BCOPY,
    OP_AM_ZCOPY,
    OP_PUT_SHORT,
    OP_PUT_BCOPY,
    OP_PUT_ZCOPY,
    OP_GET_BCOPY,
    OP_GET_ZCOPY,
    OP_FADD64,
    OP_PROGRESS,
    OP_BATCH,
    OP_PUT_SGL,
    OP_GET_SGL,
    OP_LEND,
    OP_UCP_TAG,
    OP_MPI,
    OP_MPI_STREAM,
    OP_SHMEM_PUT,
    OP_MEMORY,
    OP_COUNT,
};

struct row {
    char label[48];
    const char *group; /* not valid in a child */
    enum operation operation;
    size_t size;
    unsigned endpoints;
    unsigned bursts; /* of the usual window */
    unsigned window; /* messages between progress calls; a power of two */
    bool coalesces;
};

static inline bool runs_under_mpirun(const struct row *row)
{
    return row->operation == OP_MPI || row->operation == OP_MPI_STREAM ||
           row->operation == OP_SHMEM_PUT;
}

/* How many windows are counted. */
static inline unsigned counted_windows(const struct row *row)
{
    return (row->bursts * BURST + row->window - 1) / row->window;
}

enum metric {
    POST_INSTRUCTIONS,
    WHOLE_INSTRUCTIONS,
    POST_CALLER_INSTRUCTIONS,
    WHOLE_CALLER_INSTRUCTIONS,
    POST_FENCES,
    WHOLE_FENCES,
    WHOLE_LOCKED,
    DOORBELLS,
    MMIO_BYTES,
    POST_NS,
    COMPLETION_NS,
    WHOLE_NS,
    LATENCY_US,
    MILLIONS_PER_SECOND,
    ENDPOINT_KIB,
    CONNECT_US,
    WHOLE_TRANSPORT_INSTRUCTIONS,
    SLOWEST_POST_NS,
    SLOWEST_WHOLE_NS,
    MMIO_WRITES,
    MODELLED_NS,
    METRIC_COUNT,
};

struct result {
    struct outcome outcome;
    double values[METRIC_COUNT]; /* NAN where not measured */
    bool could_not_count;
};

/* The kinds of measurement, as bits. */
enum measure {
    MEASURE_COUNTS = 1,
    MEASURE_TIME = 2,
    MEASURE_WIRE = 4,
};

struct job {
    struct row row;
    enum transport transport;
    struct device_name device;
    enum measure measures;
    char profile_path[PATH_MAX]; /* empty for no profile */
    struct result result;

    /* With these, two MPI ranks take turns without spinning in MPI. */
    sem_t turns[2];
    bool finished;
};

void run_uct_job(struct job *job);
void run_ucp_job(struct job *job);
void run_lend_job(struct job *job);
void run_memory_job(struct job *job);

/* These run in both ranks. */
void run_mpi_job(struct job *job);
void run_shmem_job(struct job *job);

#endif
