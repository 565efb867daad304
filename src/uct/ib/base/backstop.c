/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread ticks while waits keep starting, since waking it for each would cost a system call. */
#include "uct/ib/base/backstop.h"

#include "uct/ib/base/biased_lock.h"
#include "uct/ib/base/clock.h"

#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* A wait is seen within a tick and ended a tick later; the rest is for the kernel to wake us. */
#define TICKS_IN_MAX_WAIT 5.0

enum {
    QUIET_TICKS_BEFORE_SLEEP = 16
};

bool rcx_backstop_sleeps;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news;
static UCS_LIST_HEAD(backstops);
static bool is_running;

static void wake(void)
{
    __atomic_store_n(&rcx_backstop_sleeps, false, __ATOMIC_RELAXED);
    pthread_cond_signal(&news);
}

void rcx_backstop_wake(void)
{
    pthread_mutex_lock(&lock);
    wake();
    pthread_mutex_unlock(&lock);
}

static bool waits(const rcx_backstop_t *backstop, uint64_t epoch)
{
    return epoch % 2 != 0 && epoch != backstop->rescued;
}

/* Returns whether anything has happened or waits. */
static bool look_at_all(double now)
{
    bool is_lively = false;
    rcx_backstop_t *backstop;

    rcx_list_for_each(backstop, &backstops, link) {
        uint64_t epoch = __atomic_load_n(&backstop->epoch, __ATOMIC_RELAXED);

        is_lively |= epoch != backstop->seen || waits(backstop, epoch);
        if (epoch != backstop->seen) {
            backstop->seen = epoch;
            backstop->seen_at = now;
        } else if (waits(backstop, epoch) &&
                   now >= backstop->seen_at + backstop->max_wait / TICKS_IN_MAX_WAIT &&
                   backstop->rescue(backstop)) {
            backstop->rescued = epoch;
        }
    }
    return is_lively;
}

static void wait_a_tick(double now)
{
    double shortest = 1;
    double seconds;
    rcx_backstop_t *backstop;

    rcx_list_for_each(backstop, &backstops, link)
        shortest = fmin(shortest, backstop->max_wait);

    double fraction = modf(now + shortest / TICKS_IN_MAX_WAIT, &seconds);
    pthread_cond_timedwait(&news, &lock,
                           &(struct timespec){(time_t)seconds, (long)(fraction * 1e9)});
}

static void sleep_unless_lively(void)
{
    __atomic_store_n(&rcx_backstop_sleeps, true, __ATOMIC_RELAXED);
    if (rcx_fence_all_threads() && !look_at_all(rcx_seconds_on(CLOCK_MONOTONIC)))
        pthread_cond_wait(&news, &lock);
    __atomic_store_n(&rcx_backstop_sleeps, false, __ATOMIC_RELAXED);
}

static void *run(void *unused)
{
    cpu_set_t anywhere;

    /* On the core of a rank that computes, it would have to wait for its turn. */
    memset(&anywhere, 0xff, sizeof(anywhere));
    sched_setaffinity(0, sizeof(anywhere), &anywhere);
    prctl(PR_SET_TIMERSLACK, 1);
    prctl(PR_SET_NAME, "rcx-backstop");

    pthread_mutex_lock(&lock);
    for (unsigned quiet = 0; !rcx_list_is_empty(&backstops);) {
        double now = rcx_seconds_on(CLOCK_MONOTONIC);

        quiet = look_at_all(now) ? 0 : quiet + 1;
        if (quiet < QUIET_TICKS_BEFORE_SLEEP)
            wait_a_tick(now);
        else
            sleep_unless_lively();
    }
    is_running = false;
    pthread_mutex_unlock(&lock);
    return unused;
}

static void rescue_at_exit(void)
{
    rcx_backstop_t *backstop;

    pthread_mutex_lock(&lock);
    rcx_list_for_each(backstop, &backstops, link) {
        if (waits(backstop, __atomic_load_n(&backstop->epoch, __ATOMIC_RELAXED)))
            backstop->rescue(backstop);
    }
    pthread_mutex_unlock(&lock);
}

static void make_condition(void)
{
    pthread_condattr_t attributes;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&news, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* The queues stay the parent's, so the child must never ring for them. */
static void after_fork_in_child(void)
{
    while (!rcx_list_is_empty(&backstops))
        rcx_list_pop(&backstops);
    is_running = rcx_backstop_sleeps = false;
    make_condition();
    pthread_mutex_unlock(&lock);
}

static void set_up_process(void)
{
    make_condition();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    atexit(rescue_at_exit);
}

/* It takes no signal that is meant for the program, but its own faults are reported as any are. */
static bool start_thread(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    pthread_t thread;

    sigfillset(&blocked);
    for (size_t i = 0; i < RCX_COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    is_running = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (is_running)
        pthread_detach(thread);
    return is_running;
}

const char *rcx_backstop_join(rcx_backstop_t *backstop)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!rcx_biased_prepare_visits())
        return "the kernel refuses membarrier";
    pthread_once(&once, set_up_process);

    pthread_mutex_lock(&lock);
    bool runs = is_running || start_thread();
    if (runs) {
        ucs_list_add_tail(&backstops, &backstop->link);
        wake();
    }
    pthread_mutex_unlock(&lock);
    return runs ? NULL : "the process can start no more threads (ulimit -u)";
}

void rcx_backstop_leave(rcx_backstop_t *backstop)
{
    pthread_mutex_lock(&lock);
    rcx_list_leave(&backstop->link);
    wake();
    pthread_mutex_unlock(&lock);
}
