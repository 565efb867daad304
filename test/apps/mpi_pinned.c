/* SPDX-License-Identifier: BSD-3-Clause */
/* Two ranks exchange a message, and the first prints the status line with what it has pinned. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    static char out[4000], in[4000];
    char line[256];
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Sendrecv(out, sizeof(out), MPI_CHAR, !rank, 0, in, sizeof(in), MPI_CHAR, !rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    FILE *status = fopen("/proc/self/status", "r");
    if (status == NULL)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    while (rank == 0 && fgets(line, sizeof(line), status) != NULL) {
        if (strstr(line, "VmPin:") == line)
            fputs(line, stdout);
    }
    fclose(status);
    return MPI_Finalize();
}
