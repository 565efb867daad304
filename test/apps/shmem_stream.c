/* SPDX-License-Identifier: BSD-3-Clause */
/* Windows of 64 OpenSHMEM puts of 8 bytes, as mpi_stream.c has them for MPI. */
#include "window.h"

#include <shmem.h>

enum {
    SIZE = 8
};

int main(void)
{
    struct tally tally = {0};

    shmem_init();

    char *data = shmem_malloc((size_t)WINDOW * SIZE);
    for (int round = -WARM_UP; shmem_my_pe() == 0 && round < ROUNDS; round++) {
        if (round == 0)
            tally = read_tally();
        fill_window(data, SIZE, round);
        for (size_t i = 0; i < WINDOW; i++)
            shmem_putmem_nbi(data + i * SIZE, data + i * SIZE, SIZE, 1);
        shmem_quiet();
    }
    if (shmem_my_pe() == 0)
        print_tally("sender", tally);
    shmem_barrier_all();
    check_window(data, SIZE, ROUNDS - 1);
    shmem_finalize();
    return 0;
}
