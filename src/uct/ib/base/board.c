/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the board, and shares out its slots. */
#include "uct/ib/base/board.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define BOARD_SIZE (RCX_BOARD_SLOTS * sizeof(rcx_board_slot_t))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned generation;
static struct {
    rcx_board_slot_t *slots; /* NULL while there is no board */
    int fd;
    unsigned users;
    bool is_taken[RCX_BOARD_SLOTS];
} board;

static void close_board(void)
{
    munmap(board.slots, BOARD_SIZE);
    close(board.fd);
    memset(&board, 0, sizeof(board));
    generation++;
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* Or the child would show its parent's interfaces. */
static void leave_to_parent(void)
{
    if (board.slots != NULL)
        close_board();
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, leave_to_parent);
}

static bool open_board(void)
{
    struct rlimit file_size;

    /* Going past that limit would raise a signal. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < BOARD_SIZE ||
        (board.fd = memfd_create(RCX_BOARD_NAME, MFD_CLOEXEC)) < 0)
        return false;

    void *memory = fchmod(board.fd, S_IRUSR) == 0 && ftruncate(board.fd, BOARD_SIZE) == 0
                       ? mmap(NULL, BOARD_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, board.fd, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        close(board.fd);
        return false;
    }
    board.slots = memory;
    return true;
}

rcx_board_place_t rcx_board_take(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    rcx_board_place_t place = {0};

    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    if ((board.slots != NULL || open_board()) && board.users < RCX_BOARD_SLOTS) {
        bool *is_taken = memchr(board.is_taken, false, sizeof(board.is_taken));

        *is_taken = true;
        board.users++;
        place = (rcx_board_place_t){&board.slots[is_taken - board.is_taken], generation};
    }
    pthread_mutex_unlock(&lock);
    return place;
}

/* Needs the lock. */
static bool write_slot(rcx_board_place_t place, const char *text)
{
    if (place.slot == NULL || place.generation != generation)
        return false;
    __atomic_fetch_add(&place.slot->version, 1, __ATOMIC_SEQ_CST);
    snprintf(place.slot->text, sizeof(place.slot->text), "%s", text);
    __atomic_fetch_add(&place.slot->version, 1, __ATOMIC_SEQ_CST);
    return true;
}

void rcx_board_write(rcx_board_place_t place, const char *text)
{
    pthread_mutex_lock(&lock);
    write_slot(place, text);
    pthread_mutex_unlock(&lock);
}

void rcx_board_give_back(rcx_board_place_t place)
{
    pthread_mutex_lock(&lock);
    if (write_slot(place, "")) {
        board.is_taken[place.slot - board.slots] = false;
        if (--board.users == 0)
            close_board();
    }
    pthread_mutex_unlock(&lock);
}
