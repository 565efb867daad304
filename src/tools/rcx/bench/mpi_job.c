/* SPDX-License-Identifier: BSD-3-Clause */
/* The jobs between two Open MPI ranks: a ping-pong, and windows of sends in both directions. */
#include "tools/rcx/bench/ranks.h"

enum {
    CONNECTING_ROUNDS = 4,
};

/* In Open MPI's ABI, a handle is the address of an object that the library exports. */
struct mpi_datatype;
struct mpi_communicator;
struct mpi_status;
struct mpi_request;

typedef int mpi_start(void *, int, struct mpi_datatype *, int, int, struct mpi_communicator *,
                      struct mpi_request **);

/* MPI aborts on an error, so there is no status to check. */
struct mpi {
    struct ranks ranks;
    int size;
    uint8_t *buffers; /* a window to send, and one to receive */
    struct mpi_request *sends[MAX_WINDOW], *receives[MAX_WINDOW];

    struct mpi_datatype *byte;
    struct mpi_communicator *world;
    int (*send)(const void *, int, struct mpi_datatype *, int, int, struct mpi_communicator *);
    int (*recv)(void *, int, struct mpi_datatype *, int, int, struct mpi_communicator *,
                struct mpi_status *);
    mpi_start *isend, *irecv;
    int (*waitall)(int, struct mpi_request **, struct mpi_status *);
    void (*progress)(void);
};

static struct mpi *mpi_of(struct traffic *traffic)
{
    return ucs_container_of(traffic, struct mpi, ranks.traffic);
}

static void send_message(const struct mpi *self)
{
    self->send(self->buffers, self->size, self->byte, 1 - self->ranks.rank, 0, self->world);
}

static void receive_message(const struct mpi *self)
{
    self->recv(self->buffers, self->size, self->byte, 1 - self->ranks.rank, 0, self->world, NULL);
}

/* Only rank 0 is measured. It makes a send and a receive a round, which is all of one message. */
static void ping(struct traffic *traffic, struct meter *meter)
{
    const struct mpi *self = mpi_of(traffic);
    int64_t start = clock_ns();
    meter_count_call(meter, PHASE_POST, (uintptr_t)self->send);
    send_message(self);
    meter_add_time(meter, PHASE_POST, start);

    ranks_give_turn(&self->ranks, meter);

    start = clock_ns();
    meter_count_call(meter, PHASE_COMPLETION, (uintptr_t)self->recv);
    receive_message(self);
    meter_add_time(meter, PHASE_COMPLETION, start);
}

static void pong(struct ranks *ranks)
{
    receive_message(mpi_of(&ranks->traffic));
    send_message(mpi_of(&ranks->traffic));
}

static void start_window(struct mpi *self, struct meter *meter, enum phase phase)
{
    const unsigned window = self->ranks.traffic.window;
    mpi_start *call = phase == PHASE_POST ? self->isend : self->irecv;
    struct mpi_request **requests = phase == PHASE_POST ? self->sends : self->receives;
    uint8_t *buffers = self->buffers + (phase == PHASE_POST ? 0 : (size_t)window * self->size);
    for (size_t i = 0; i < window; i++) {
        meter_count_call(meter, phase, (uintptr_t)call);
        call(buffers + i * self->size, self->size, self->byte, 1 - self->ranks.rank, 0, self->world,
             &requests[i]);
    }
}

static void await_window(struct mpi *self, struct meter *meter, enum phase phase)
{
    meter_count_call(meter, phase, (uintptr_t)self->waitall);
    self->waitall((int)self->ranks.traffic.window,
                  phase == PHASE_POST ? self->sends : self->receives, NULL);
}

/* A program then waits for something. Its first progress call is what ends a burst. */
static void send_window(struct mpi *self, struct meter *meter)
{
    start_window(self, meter, PHASE_POST);
    meter_count_call(meter, PHASE_POST, (uintptr_t)self->progress);
    self->progress();
}

/* So the post is the sender's cost, and the completion the receiver's. */
static void stream(struct traffic *traffic, struct meter *meter)
{
    struct mpi *self = mpi_of(traffic);
    int64_t start = clock_ns();
    start_window(self, meter, PHASE_COMPLETION);
    meter_add_time(meter, PHASE_COMPLETION, start);

    start = clock_ns();
    send_window(self, meter);
    await_window(self, meter, PHASE_POST);
    meter_add_time(meter, PHASE_POST, start);

    ranks_give_turn(&self->ranks, meter);

    start = clock_ns();
    await_window(self, meter, PHASE_COMPLETION);
    meter_add_time(meter, PHASE_COMPLETION, start);
}

static void stream_back(struct ranks *ranks)
{
    struct mpi *self = mpi_of(&ranks->traffic);
    struct meter unused = {0};
    start_window(self, &unused, PHASE_COMPLETION);
    await_window(self, &unused, PHASE_COMPLETION);
    send_window(self, &unused);
    await_window(self, &unused, PHASE_POST);
}

void run_mpi_job(struct job *job)
{
    static struct mpi self;
    struct ranks *ranks = &self.ranks;
    ranks_load(ranks, job, "libmpi.so.40");
    self.size = (int)job->row.size;
    self.buffers = allocate((size_t)2 * job->row.window, job->row.size + 1);
    self.byte = ranks_symbol(ranks, "ompi_mpi_byte");
    self.world = ranks_symbol(ranks, "ompi_mpi_comm_world");
    self.send = ranks_symbol(ranks, "MPI_Send");
    self.recv = ranks_symbol(ranks, "MPI_Recv");
    self.isend = ranks_symbol(ranks, "MPI_Isend");
    self.irecv = ranks_symbol(ranks, "MPI_Irecv");
    self.waitall = ranks_symbol(ranks, "MPI_Waitall");
    self.progress = ranks_symbol(ranks, "opal_progress");
    int (*init)(int *, char ***) = ranks_symbol(ranks, "MPI_Init");
    int (*comm_rank)(struct mpi_communicator *, int *) = ranks_symbol(ranks, "MPI_Comm_rank");
    int (*finalize)(void) = ranks_symbol(ranks, "MPI_Finalize");

    init(NULL, NULL);
    comm_rank(self.world, &ranks->rank);
    for (int step = 0; step < 2 * CONNECTING_ROUNDS; step++) {
        (step % 2 == ranks->rank ? send_message : receive_message)(&self);
    }
    ranks->traffic.run_burst = job->row.operation == OP_MPI ? ping : stream;
    ranks_run(ranks, job->row.operation == OP_MPI ? pong : stream_back);
    finalize();
}
