/* SPDX-License-Identifier: BSD-3-Clause */
/* Rank 0 loses its link, sends a last message and finalizes, while rank 1 waits for that message.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>

int main(int argc, char **argv)
{
    bool (*inject)(const char *) = (bool (*)(const char *))dlsym(RTLD_DEFAULT, "mlx5sim_inject");
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* Rank 1 speaks last, so that only rank 0 can meet the fault. */
    for (int message = 0; message < 21; message++) {
        if (message == 20 && rank == 0)
            inject("loss=1");
        if (message % 2 == rank)
            MPI_Send(&message, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&(int){0}, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
