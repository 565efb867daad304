/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The job that plays ping-pong between two Open MPI ranks. It loads the library at run time, so
 * that rcx builds without MPI.
 */
#include "tools/rcx/bench/meter.h"
#include "tools/rcx/support/adapter_control.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

enum {
    TURN_LIMIT_SECONDS = 120,
    CONNECTING_ROUNDS = 4,
};

/* In Open MPI's ABI, a handle is the address of an object that the library exports. */
struct mpi_datatype;
struct mpi_communicator;
struct mpi_status;

struct ping_pong {
    struct traffic traffic;
    struct job *job;
    int rank;
    int size;
    uint8_t *buffer;

    struct mpi_datatype *byte;
    struct mpi_communicator *world;
    int (*init)(int *, char ***);
    int (*finalize)(void);
    int (*comm_rank)(struct mpi_communicator *, int *);
    int (*send)(const void *, int, struct mpi_datatype *, int, int, struct mpi_communicator *);
    int (*recv)(void *, int, struct mpi_datatype *, int, int, struct mpi_communicator *,
                struct mpi_status *);
};

static void *find_symbol(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    if (symbol == NULL) {
        fail("the MPI library has no %s; this row needs Open MPI", name);
    }
    return symbol;
}

static void load_mpi(struct ping_pong *self)
{
    void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    if (library == NULL) {
        fail("cannot load Open MPI (%s); add its folder to LD_LIBRARY_PATH", dlerror());
    }
    self->byte = find_symbol(library, "ompi_mpi_byte");
    self->world = find_symbol(library, "ompi_mpi_comm_world");
    self->init = find_symbol(library, "MPI_Init");
    self->finalize = find_symbol(library, "MPI_Finalize");
    self->comm_rank = find_symbol(library, "MPI_Comm_rank");
    self->send = find_symbol(library, "MPI_Send");
    self->recv = find_symbol(library, "MPI_Recv");
}

/* MPI aborts on an error, so there is no status to check. */
static void send_message(const struct ping_pong *self)
{
    self->send(self->buffer, self->size, self->byte, 1 - self->rank, 0, self->world);
}

static void receive_message(const struct ping_pong *self)
{
    self->recv(self->buffer, self->size, self->byte, 1 - self->rank, 0, self->world, NULL);
}

static void pass_turn(const struct ping_pong *self)
{
    adapter_settle();
    sem_post(&self->job->turns[1 - self->rank]);
}

static void await_turn(const struct ping_pong *self)
{
    const struct timespec limit = {.tv_sec = time(NULL) + TURN_LIMIT_SECONDS};
    while (sem_timedwait(&self->job->turns[self->rank], &limit) != 0) {
        if (errno != EINTR) {
            fail("the other MPI rank does not answer: %s", strerror(errno));
        }
    }
}

/* Only rank 0 is measured. It makes a send and a receive a round, which is all of one message. */
static void run_burst(struct traffic *traffic, struct meter *meter)
{
    const struct ping_pong *self = ucs_container_of(traffic, struct ping_pong, traffic);
    for (int round = 0; round < BURST; round++) {
        int64_t start = clock_ns();
        meter_count_call(meter, PHASE_POST, (uintptr_t)self->send);
        send_message(self);
        meter_add_time(meter, PHASE_POST, start);

        meter_release_adapter(meter);
        pass_turn(self);
        await_turn(self);
        meter_hold_adapter(meter);

        start = clock_ns();
        meter_count_call(meter, PHASE_COMPLETION, (uintptr_t)self->recv);
        receive_message(self);
        meter_add_time(meter, PHASE_COMPLETION, start);
    }
}

static void echo(const struct ping_pong *self)
{
    for (await_turn(self); !self->job->finished; await_turn(self)) {
        receive_message(self);
        send_message(self);
        pass_turn(self);
    }
}

void run_mpi_job(struct job *job)
{
    static struct ping_pong self = {.traffic = {run_burst}};
    self.job = job;
    self.size = (int)job->row.size;
    self.buffer = allocate(job->row.size + 1, 1);
    load_mpi(&self);
    self.init(NULL, NULL);
    self.comm_rank(self.world, &self.rank);

    for (int step = 0; step < 2 * CONNECTING_ROUNDS; step++) {
        (step % 2 == self.rank ? send_message : receive_message)(&self);
    }
    if (self.rank == 0) {
        meter_warm_up(&self.traffic);
        meter_measure(&self.traffic, job);
        job->finished = true;
        pass_turn(&self);
    } else {
        echo(&self);
    }
    self.finalize();
}
