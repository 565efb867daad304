/* SPDX-License-Identifier: BSD-3-Clause */
/* An MPI program that checks every byte of eager, rendezvous, collective and one-sided traffic. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define WORLD           MPI_COMM_WORLD
#define CHECK(truth)    check(truth, #truth, __func__)

enum {
    MAX_RANKS = 32,
    LARGEST = 1 << 20,
    POISON = 0xa5
};

/* Around the limits of inline data, device memory, a receive buffer and a tag segment. */
static const int sizes[] = {0, 1, 8, 60, 230, 1024, 2040, 4097, 8256, 20000, 49152, 70001, LARGEST};

static int rank, ranks, next, previous;
static uint8_t outgoing[LARGEST], incoming[LARGEST + 1];

static void check(bool truth, const char *text, const char *phase)
{
    if (!truth) {
        fprintf(stderr, "mpi_verify: rank %d, %s: wrong: %s\n", rank, phase, text);
        MPI_Abort(WORLD, 1);
    }
}

/* No two senders, messages or nearby offsets share a run of bytes. */
static uint8_t pattern(int sender, int message, int offset)
{
    uint32_t seed = (uint32_t)offset + 7919u * (uint32_t)message + 104729u * (uint32_t)sender;

    return (seed * 2654435761u) >> 24;
}

static void fill(uint8_t *bytes, int length, int message)
{
    for (int i = 0; i < length; i++)
        bytes[i] = pattern(rank, message, i);
}

static bool holds(const uint8_t *bytes, int length, int sender, int message)
{
    for (int i = 0; i < length; i++) {
        if (bytes[i] != pattern(sender, message, i))
            return false;
    }
    return true;
}

static int received(const MPI_Status *status)
{
    int length;

    MPI_Get_count(status, MPI_BYTE, &length);
    return length;
}

enum arrival {
    EXPECTED,
    UNEXPECTED,
    SYNCHRONOUS
};

static void ring(enum arrival arrival)
{
    for (int tag = 0; tag < COUNT_OF(sizes); tag++) {
        int length = sizes[tag];
        MPI_Request send, receive;
        MPI_Status status;

        fill(outgoing, length, tag);
        memset(incoming, POISON, length + 1);
        if (arrival == UNEXPECTED) {
            MPI_Isend(outgoing, length, MPI_BYTE, next, tag, WORLD, &send);
            MPI_Probe(previous, tag, WORLD, &status);
            MPI_Irecv(incoming, length + 1, MPI_BYTE, previous, tag, WORLD, &receive);
        } else {
            MPI_Irecv(incoming, length + 1, MPI_BYTE, previous, tag, WORLD, &receive);
            MPI_Barrier(WORLD);
            if (arrival == SYNCHRONOUS)
                MPI_Issend(outgoing, length, MPI_BYTE, next, tag, WORLD, &send);
            else
                MPI_Isend(outgoing, length, MPI_BYTE, next, tag, WORLD, &send);
        }
        MPI_Wait(&receive, &status);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        CHECK(received(&status) == length);
        CHECK(holds(incoming, length, previous, tag));
        CHECK(incoming[length] == POISON);
    }
}

/* More messages than a credit window or a tag list holds, racing with their receives. */
static void flood(void)
{
    enum {
        MESSAGES = 1200,
        SLOT = 3000,
        TAGS = 3
    };
    static uint8_t sent[MESSAGES][SLOT], got[MESSAGES][SLOT];
    static MPI_Request sends[MESSAGES], receives[MESSAGES];
    static MPI_Status statuses[MESSAGES];

    for (int i = 0; i < MESSAGES; i++)
        fill(sent[i], SLOT, i);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Isend(sent[i], i * 37 % SLOT, MPI_BYTE, next, i % TAGS, WORLD, &sends[i]);
        MPI_Irecv(got[i], SLOT, MPI_BYTE, previous, i % TAGS, WORLD, &receives[i]);
        if (i % 50 == 0) {
            int done;

            MPI_Request_get_status(receives[i], &done, MPI_STATUS_IGNORE);
        }
    }
    MPI_Waitall(MESSAGES, receives, statuses);
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++) {
        CHECK(received(&statuses[i]) == i * 37 % SLOT);
        CHECK(holds(got[i], received(&statuses[i]), previous, i));
    }
}

/* Each sender's messages must match in the order sent, whatever their size. */
static void wildcards(void)
{
    int expected[MAX_RANKS] = {0};

    for (int tag = 0; rank != 0 && tag < COUNT_OF(sizes); tag++) {
        fill(outgoing, sizes[tag], tag);
        MPI_Send(outgoing, sizes[tag], MPI_BYTE, 0, tag, WORLD);
    }
    for (int i = 0; rank == 0 && i < (ranks - 1) * COUNT_OF(sizes); i++) {
        MPI_Status status;

        MPI_Recv(incoming, LARGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        int tag = expected[status.MPI_SOURCE]++;
        CHECK(status.MPI_TAG == tag);
        CHECK(received(&status) == sizes[tag]);
        CHECK(holds(incoming, sizes[tag], status.MPI_SOURCE, tag));
    }
    MPI_Barrier(WORLD);
}

/* A cancelled receive must leave the next message to the receive behind it. */
static void cancellation(void)
{
    enum {
        LENGTH = 4000
    };
    MPI_Request first, second;
    MPI_Status status;
    int cancelled;

    MPI_Irecv(incoming, LENGTH, MPI_BYTE, previous, 0, WORLD, &first);
    MPI_Irecv(incoming + LENGTH, LENGTH, MPI_BYTE, previous, 0, WORLD, &second);
    MPI_Cancel(&first);
    MPI_Wait(&first, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Barrier(WORLD);
    fill(outgoing, LENGTH, 1);
    MPI_Send(outgoing, LENGTH, MPI_BYTE, next, 0, WORLD);
    MPI_Wait(&second, MPI_STATUS_IGNORE);
    CHECK(holds(incoming + LENGTH, LENGTH, previous, 1));
}

static void strided(void)
{
    enum {
        BLOCKS = 1000,
        BLOCK = 100,
        STRIDE = 128
    };
    MPI_Datatype type;

    MPI_Type_vector(BLOCKS, BLOCK, STRIDE, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < BLOCKS; i++)
        fill(outgoing + i * STRIDE, BLOCK, i);
    MPI_Sendrecv(outgoing, 1, type, next, 0, incoming, BLOCKS * BLOCK, MPI_BYTE, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < BLOCKS; i++)
        CHECK(holds(incoming + i * BLOCK, BLOCK, previous, i));
    MPI_Type_free(&type);
}

static void collectives(int length)
{
    for (int root = 0; root < ranks; root++) {
        fill(incoming, length, root);
        MPI_Bcast(incoming, length, MPI_BYTE, root, WORLD);
        CHECK(holds(incoming, length, root, root));
    }

    for (int peer = 0; peer < ranks; peer++)
        fill(outgoing + peer * length, length, peer);
    MPI_Alltoall(outgoing, length, MPI_BYTE, incoming, length, MPI_BYTE, WORLD);
    for (int peer = 0; peer < ranks; peer++)
        CHECK(holds(incoming + peer * length, length, peer, rank));

    MPI_Allgather(outgoing, length, MPI_BYTE, incoming, length, MPI_BYTE, WORLD);
    for (int peer = 0; peer < ranks; peer++)
        CHECK(holds(incoming + peer * length, length, peer, 0));

    MPI_Allreduce(outgoing, incoming, length, MPI_UINT8_T, MPI_BXOR, WORLD);
    for (int i = 0; i < length; i++) {
        for (int peer = 0; peer < ranks; peer++)
            incoming[i] ^= pattern(peer, 0, i);
        CHECK(incoming[i] == 0);
    }
}

static void put_and_get(void)
{
    static uint8_t exposed[LARGEST];
    MPI_Win window;

    MPI_Win_create(exposed, LARGEST, 1, MPI_INFO_NULL, WORLD, &window);
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        int length = sizes[i];

        fill(outgoing, length, i);
        MPI_Win_fence(0, window);
        MPI_Put(outgoing, length, MPI_BYTE, next, 0, length, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        CHECK(holds(exposed, length, previous, i));
        MPI_Get(incoming, length, MPI_BYTE, next, 0, length, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        CHECK(holds(incoming, length, rank, i));
    }
    MPI_Win_free(&window);
}

/* All ranks contend for rank 0's words. */
static void atomics(void)
{
    enum {
        ROUNDS = 10
    };
    enum {
        TICKETS,
        SUM,
        OWNER,
        WORDS
    };
    static int64_t words[WORDS];
    const int64_t one = 1, nobody = 0, me = rank + 1;
    int64_t mine[2] = {0}, all[2], before;
    MPI_Win window;

    MPI_Win_create(words, sizeof(words), sizeof(words[0]), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Fetch_and_op(&one, &before, MPI_INT64_T, 0, TICKETS, MPI_SUM, window);
        MPI_Accumulate(&me, 1, MPI_INT64_T, 0, SUM, 1, MPI_INT64_T, MPI_SUM, window);
        MPI_Win_flush(0, window);
        mine[0] += before;
    }
    MPI_Compare_and_swap(&me, &nobody, &before, MPI_INT64_T, 0, OWNER, window);
    MPI_Win_unlock_all(window);
    mine[1] = before == nobody;
    MPI_Allreduce(mine, all, 2, MPI_INT64_T, MPI_SUM, WORLD);
    MPI_Win_free(&window);

    int64_t tickets = ROUNDS * ranks;
    CHECK(all[0] == tickets * (tickets - 1) / 2);
    CHECK(all[1] == 1);
    if (rank == 0) {
        CHECK(words[TICKETS] == tickets);
        CHECK(words[SUM] == ROUNDS * ranks * (ranks + 1) / 2);
        CHECK(words[OWNER] >= 1 && words[OWNER] <= ranks);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    CHECK(ranks >= 2 && ranks <= MAX_RANKS);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;

    ring(EXPECTED);
    ring(UNEXPECTED);
    ring(SYNCHRONOUS);
    flood();
    wildcards();
    cancellation();
    strided();
    collectives(8);
    collectives(LARGEST / MAX_RANKS);
    put_and_get();
    atomics();

    MPI_Barrier(WORLD);
    if (rank == 0)
        printf("mpi_verify: all correct on %d ranks\n", ranks);
    MPI_Finalize();
    return 0;
}
