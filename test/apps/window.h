/* SPDX-License-Identifier: BSD-3-Clause */
/* What the programs that stream windows of messages share. */
#ifndef RCX_TEST_WINDOW_H
#define RCX_TEST_WINDOW_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW = 64,
    WARM_UP = 8,
    ROUNDS = 96
};

struct tally {
    uint64_t doorbells, wqes, receives;
};

static inline char byte_of(int round, int offset)
{
    return (char)(round * 31 + offset * 7 + offset / 256);
}

static inline void fill_window(char *data, int size, int round)
{
    for (int i = 0; i < WINDOW * size; i++)
        data[i] = byte_of(round, i);
}

static inline void check_window(const char *data, int size, int round)
{
    for (int i = 0; i < WINDOW * size; i++) {
        if (data[i] != byte_of(round, i)) {
            fprintf(stderr, "byte %d of window %d is wrong\n", i, round);
            abort();
        }
    }
}

/* Of this process's simulated adapter. */
static inline struct tally read_tally(void)
{
    bool (*counter)(const char *, uint64_t *) = dlsym(dlopen(NULL, RTLD_LAZY), "mlx5sim_counter");
    struct tally tally;

    counter("doorbells", &tally.doorbells);
    counter("wqes", &tally.wqes);
    counter("receives", &tally.receives);
    return tally;
}

static inline void print_tally(const char *role, struct tally start)
{
    const double messages = WINDOW * ROUNDS;
    struct tally end = read_tally();

    printf("%s doorbells=%.3f wqes=%.3f receives=%.3f\n", role,
           (double)(end.doorbells - start.doorbells) / messages,
           (double)(end.wqes - start.wqes) / messages,
           (double)(end.receives - start.receives) / messages);
    fflush(stdout);
}

#endif
