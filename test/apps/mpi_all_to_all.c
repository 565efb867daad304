/* SPDX-License-Identifier: BSD-3-Clause */
/* Every rank sends to every other, at several sizes, and checks each byte. Prints what ranks pin,
 * and on the simulator their QPs.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_RANKS = 256,
    LONGEST = 20000
};

static unsigned char out[MOST_RANKS][LONGEST], in[MOST_RANKS][LONGEST];
static int rank, ranks;

static unsigned char pattern(int from, int to, int offset)
{
    return (unsigned)(offset + 7919 * from + 104729 * to) * 2654435761U >> 24;
}

/* Not MPI_Alltoall, which sends small blocks to a few peers only. */
static void exchange(int length)
{
    MPI_Request requests[2 * MOST_RANKS];

    for (int peer = 0; peer < ranks; peer++) {
        for (int i = 0; i < length; i++)
            out[peer][i] = pattern(rank, peer, i + length);
        MPI_Irecv(in[peer], length, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[peer]);
    }
    for (int step = 0; step < ranks; step++) {
        int peer = (rank + step) % ranks;

        MPI_Isend(out[peer], length, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[ranks + peer]);
    }
    MPI_Waitall(2 * ranks, requests, MPI_STATUSES_IGNORE);
    for (int peer = 0; peer < ranks; peer++) {
        for (int i = 0; i < length; i++) {
            if (in[peer][i] != pattern(peer, rank, i + length)) {
                fprintf(stderr, "rank %d: byte %d of %d from rank %d is wrong\n", rank, i, length,
                        peer);
                MPI_Abort(MPI_COMM_WORLD, 1);
            }
        }
    }
}

static void print_pinned(const char *when)
{
    FILE *status = fopen("/proc/self/status", "r");
    long kib = 0, sum = 0;
    char line[256];

    while (status != NULL && fgets(line, sizeof(line), status) != NULL) {
        if (strstr(line, "VmPin:") == line)
            kib = strtol(line + strlen("VmPin:"), NULL, 10);
    }
    if (status != NULL)
        fclose(status);
    MPI_Reduce(&kib, &sum, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("a rank pins %ld KiB %s\n", sum / ranks, when);
}

static void print_qps(void)
{
    bool (*counter)(const char *, uint64_t *) = dlsym(dlopen(NULL, RTLD_LAZY), "mlx5sim_counter");
    uint64_t own = 0, sum = 0;

    MPI_Barrier(MPI_COMM_WORLD);
    if (counter != NULL)
        counter("live_qps", &own);
    MPI_Reduce(&own, &sum, 1, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0 && sum != 0)
        printf("a rank has %.1f QPs\n", (double)sum / ranks);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > MOST_RANKS)
        return MPI_Abort(MPI_COMM_WORLD, 1);

    print_pinned("at the start");
    exchange(8);
    exchange(3000);
    exchange(LONGEST);
    print_pinned("at the end");
    print_qps();
    if (rank == 0)
        printf("all correct on %d ranks\n", ranks);
    return MPI_Finalize();
}
