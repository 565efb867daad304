/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Windows of 64 sends or puts from rank 0 to rank 1, with every byte checked. Rank 0 prints what
 * the simulated adapter has done for each message.
 *
 * usage: mpi_stream send|put|vanish|exit BYTES
 *
 * With the last two, rank 0 posts one window and then calls MPI no more: it waits for a file to
 * appear, or it exits. Rank 1 makes that file when it has all, and prints how long that took.
 */
#include "window.h"

#include <mpi.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void send_window(char *data, int size, int rank, int round)
{
    MPI_Request requests[WINDOW];

    if (rank == 0)
        fill_window(data, size, round);
    for (int i = 0; i < WINDOW; i++) {
        if (rank == 0)
            MPI_Isend(data + (size_t)i * size, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(data + (size_t)i * size, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 1)
        check_window(data, size, round);
}

static void acknowledge(int rank)
{
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
}

static void stream_sends(char *data, int size, int rank)
{
    struct tally tally = {0};

    for (int round = -WARM_UP; round < ROUNDS; round++) {
        if (round == 0)
            tally = read_tally();
        send_window(data, size, rank, round);
        acknowledge(rank);
    }
    print_tally(rank == 0 ? "sender" : "receiver", tally);
}

static void stream_puts(char *data, int size, int rank)
{
    struct tally tally = {0};
    MPI_Win window;

    MPI_Win_create(data, (MPI_Aint)WINDOW * size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int round = -WARM_UP; rank == 0 && round < ROUNDS; round++) {
        if (round == 0)
            tally = read_tally();
        fill_window(data, size, round);
        for (int i = 0; i < WINDOW; i++)
            MPI_Put(data + (size_t)i * size, size, MPI_BYTE, 1, (MPI_Aint)i * size, size, MPI_BYTE,
                    window);
        MPI_Win_flush(1, window);
    }
    if (rank == 0)
        print_tally("sender", tally);
    MPI_Win_unlock_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
    check_window(data, size, ROUNDS - 1);
    MPI_Win_free(&window);
}

static void go_away(char *data, int size, int rank, int exits)
{
    double posted;

    for (int round = 0; round < WARM_UP; round++) {
        send_window(data, size, rank, round);
        acknowledge(rank);
    }
    send_window(data, size, rank, 0);
    if (rank == 0) {
        posted = now();
        MPI_Send(&posted, 1, MPI_DOUBLE, 1, 2, MPI_COMM_WORLD);
        if (exits)
            exit(EXIT_SUCCESS);
        while (access("arrived", F_OK) != 0)
            usleep(1000);
        return;
    }
    MPI_Recv(&posted, 1, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("arrived after %.0f us\n", (now() - posted) * 1e6);
    fflush(stdout);
    fclose(fopen("arrived", "w"));
    if (exits)
        exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    int size = (int)strtol(argv[2], NULL, 10);
    char *data = calloc(WINDOW, size);
    if (strcmp(argv[1], "send") == 0)
        stream_sends(data, size, rank);
    else if (strcmp(argv[1], "put") == 0)
        stream_puts(data, size, rank);
    else
        go_away(data, size, rank, strcmp(argv[1], "exit") == 0);
    free(data);
    return MPI_Finalize();
}
