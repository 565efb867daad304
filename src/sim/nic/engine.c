/* SPDX-License-Identifier: BSD-3-Clause */
/* The device thread, and the lock that everything else takes to talk to it. */
#include "sim/nic/engine.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/nic/detour.h"
#include "sim/nic/doorbell.h"
#include "sim/nic/fault.h"
#include "sim/nic/relaxed.h"
#include "sim/nic/requester.h"
#include "sim/nic/scheduler.h"
#include "sim/nic/xrc.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Doorbells are polled, the less often the longer nothing has happened. */
#define SHORTEST_NAP_NS (20 * NS_PER_US)
#define LONGEST_NAP_NS  NS_PER_MS
#define DOZE_AFTER_NS   (50 * NS_PER_MS)
#define IDLE_PER_NAP    8
#define TIME_SLICE_NS   (100 * NS_PER_US)

#define SWEEP_PER_ROUND 32 /* failed QPs in which to look for new receives */

/* New work does not wake a thread that is due within this time anyway. */
#define WAKE_SLACK_NS (100 * NS_PER_US)

/* The kernel's `struct sched_attr`, which the C library does not declare. */
struct scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime;
    uint64_t deadline;
    uint64_t period;
};

struct engine {
    pthread_mutex_t holds_lock;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    pid_t process;
    unsigned holds;
    unsigned pauses;
    unsigned contenders; /* threads that want the lock */
    unsigned settlers;
    uint64_t settle_from;   /* the round in which the latest settler came */
    uint64_t settled_round; /* the last that found nothing to do */
    uint64_t sleeps_until;
    bool is_running;
    bool has_undelivered_events;
    struct kernel_services kernel;
};

#define NEW_ENGINE                                                                                 \
    {                                                                                              \
        .holds_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER,                \
        .changed = PTHREAD_COND_INITIALIZER                                                        \
    }

static struct engine engine = NEW_ENGINE;

void engine_lock(void)
{
    __atomic_fetch_add(&engine.contenders, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&engine.lock);
    __atomic_fetch_sub(&engine.contenders, 1, __ATOMIC_RELAXED);
}

static void wake_by(uint64_t deadline)
{
    if (engine.is_running && !engine.pauses && deadline < engine.sleeps_until) {
        engine.sleeps_until = 0;
        link_wake();
    }
}

void engine_unlock(void)
{
    if (scheduler_any_is_ready() || link_backlog(link_node()))
        wake_by(clock_ns() + WAKE_SLACK_NS);
    else if (nic.qps.used || counter_read(COUNTER_live_cqs))
        wake_by(MIN(nic.next_deadline, clock_ns() + LONGEST_NAP_NS));
    pthread_mutex_unlock(&engine.lock);
}

static void run_timers(void)
{
    if (nic.now < nic.next_deadline)
        return;
    nic.next_deadline = NEVER;
    scheduler_run_timers();
    detour_run_timers();
    relaxed_run_timers();
    cq_release_delayed(nic.now);
}

static bool run_queues(unsigned sweep)
{
    bool active = doorbell_poll_all();

    active |= fault_run_due();
    active |= scheduler_run_all();
    scheduler_sweep_flushing(sweep);
    link_flush();
    cq_finish_round();
    return active;
}

void engine_catch_up(struct qp *concerned)
{
    nic.now = clock_ns();
    if (!engine.is_running || engine.pauses)
        return;
    if (concerned)
        scheduler_flush_receives(concerned);
    run_queues(0);
}

static bool is_settled(void)
{
    return !nic.ready.length && !nic.num_stalled && !link_backlog(link_node()) && link_flush() &&
           TAILQ_EMPTY(&nic.delayed) && LIST_EMPTY(&nic.held_writes) && TAILQ_EMPTY(&nic.detours) &&
           requester_all_settled(engine.settle_from);
}

static bool run_round(const struct link_watch *watch)
{
    bool active;

    nic.now = clock_ns();
    nic.round++;
    count(COUNTER_engine_rounds);
    /* A receive posted to a tag list before a message was sent must be there when it comes. */
    active = run_queues(0);
    active |= link_receive(watch, scheduler_deliver);
    run_timers();
    active |= run_queues(engine.settlers ? MAX_QPS : SWEEP_PER_ROUND);
    engine.has_undelivered_events = !engine.kernel.deliver_events();

    if (engine.settlers && is_settled()) {
        engine.settled_round = nic.round;
        pthread_cond_broadcast(&engine.changed);
    }
    return active;
}

static uint64_t time_to_deadline(void)
{
    return nic.next_deadline == NEVER ? NEVER : nic.next_deadline - MIN(nic.now, nic.next_deadline);
}

static uint64_t choose_nap(bool active, uint64_t last_active)
{
    uint64_t nap =
        MIN(MAX((nic.now - last_active) / IDLE_PER_NAP, SHORTEST_NAP_NS), LONGEST_NAP_NS);

    if (link_backlog(link_node()) || (active && scheduler_any_is_ready()))
        return 0;
    if (!nic.qps.used && !counter_read(COUNTER_live_cqs))
        return NEVER;
    return MIN(nap, time_to_deadline());
}

/* With a short slice the scheduler lets this thread cut in on one that spins. */
static void ask_for_low_latency(void)
{
    struct scheduling scheduling = {
        .size = sizeof(scheduling),
        .policy = SCHED_OTHER,
        .nice = getpriority(PRIO_PROCESS, 0),
        .runtime = TIME_SLICE_NS,
    };

    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    prctl(PR_SET_TIMERSLACK, NS_PER_US);
    prctl(PR_SET_NAME, "mlx5sim");
}

/* Whether nothing can come that only polling would find. */
static bool may_doze(void)
{
    return !nic.flushing.length && !engine.has_undelivered_events;
}

/* Sleeps without the lock. */
static void take_nap(struct link_watch *watch, uint64_t nap, int tripwire)
{
    /* A mutex is not fair, and a busy adapter would starve the commands. */
    if (__atomic_load_n(&engine.contenders, __ATOMIC_RELAXED))
        nap = MAX(nap, SHORTEST_NAP_NS);
    link_prepare(watch, tripwire);
    engine.sleeps_until = nap == NEVER ? NEVER : nic.now + nap;
    pthread_mutex_unlock(&engine.lock);
    link_wait(watch, nap);
    pthread_mutex_lock(&engine.lock);
}

/* Sleeps until a store, a packet, a command or a timer. False if it cannot. */
static bool doze(struct link_watch *watch)
{
    int tripwire;
    bool rung;

    if (!may_doze() || !engine.kernel.set_tripwire(&tripwire))
        return false;
    /* A store may have come just before the tripwire. */
    rung = doorbell_poll_all();
    take_nap(watch, rung ? 0 : time_to_deadline(), tripwire);
    engine.kernel.remove_tripwire();
    return true;
}

static void *run_device(__attribute__((unused)) void *argument)
{
    struct link_watch watch;
    uint64_t last_active = 0;
    uint64_t next_doze = 0;
    uint64_t nap = 0;

    ask_for_low_latency();
    pthread_mutex_lock(&engine.lock);
    while (engine.is_running) {
        bool dozed = false;
        bool active;

        if (engine.pauses) {
            pthread_cond_wait(&engine.changed, &engine.lock);
            nap = 0;
            continue;
        }
        if (nap == LONGEST_NAP_NS && nic.now >= next_doze) {
            next_doze = nic.now + DOZE_AFTER_NS;
            dozed = doze(&watch);
        }
        if (!dozed)
            take_nap(&watch, nap, -1);
        if (engine.pauses)
            continue;

        /* The store that ended a doze has yet to land. */
        active = run_round(&watch) || dozed;
        if (active) {
            last_active = nic.now;
            next_doze = nic.now + DOZE_AFTER_NS;
        }
        nap = choose_nap(active, last_active);
    }
    link_drain();
    pthread_mutex_unlock(&engine.lock);
    return NULL;
}

static int start(const struct kernel_services *kernel)
{
    static struct timer *timer_heap[1 + MAX_QPS];
    sigset_t all;
    sigset_t before;
    int error = link_join();

    if (error)
        return error;
    nic =
        (struct nic){.next_deadline = NEVER, .round = nic.round, .wqes_started = nic.wqes_started};
    TAILQ_INIT(&nic.cqs);
    nic.qp_timers.heap = timer_heap;
    TAILQ_INIT(&nic.flushing.qps);
    TAILQ_INIT(&nic.delayed);
    TAILQ_INIT(&nic.detours);
    nic.hooks = kernel->strict;
    engine.kernel = *kernel;
    engine.process = getpid();

    /* The thread inherits this mask, so the program's signals never come to it. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    error = pthread_create(&engine.thread, NULL, run_device, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        link_leave();
    engine.is_running = !error;
    return error;
}

int engine_hold(const struct kernel_services *kernel)
{
    int error = 0;

    pthread_mutex_lock(&engine.holds_lock);
    if (!engine.holds) {
        engine_lock();
        error = start(kernel);
        engine_unlock();
    }
    engine.holds += !error;
    pthread_mutex_unlock(&engine.holds_lock);
    return error;
}

static void stop(void)
{
    engine_lock();
    engine.is_running = false;
    link_wake();
    pthread_cond_broadcast(&engine.changed);
    engine_unlock();
    pthread_join(engine.thread, NULL);

    engine_lock();
    xrc_stop();
    link_leave();
    table_free(&nic.qps);
    table_free(&nic.mkeys);
    engine_unlock();
}

void engine_release(void)
{
    pthread_mutex_lock(&engine.holds_lock);
    if (--engine.holds == 0)
        stop();
    pthread_mutex_unlock(&engine.holds_lock);
}

void engine_pause(void)
{
    engine_lock();
    engine.pauses++;
    engine_unlock();
}

void engine_resume(void)
{
    engine_lock();
    engine.pauses -= engine.pauses > 0;
    pthread_cond_broadcast(&engine.changed);
    wake_by(0);
    engine_unlock();
}

bool engine_settle(unsigned timeout_ms)
{
    struct timespec now, deadline;
    uint64_t from;
    bool settled;
    int error = 0;

    clock_gettime(CLOCK_REALTIME, &now);
    deadline = to_timespec(now.tv_sec * NS_PER_S + now.tv_nsec + timeout_ms * NS_PER_MS);
    engine_lock();
    from = engine.settle_from = nic.round;
    engine.settlers++;
    wake_by(0);
    while (!(settled = !engine.is_running || engine.settled_round > from) && !error)
        error = pthread_cond_timedwait(&engine.changed, &engine.lock, &deadline);
    engine.settlers--;
    engine_unlock();
    return settled;
}

void engine_exit(void)
{
    const struct timespec deadline = {.tv_sec = time(NULL) + 2};

    /* The exit may come from a signal handler that interrupted a command. */
    if (engine.process != getpid() || pthread_mutex_timedlock(&engine.lock, &deadline) != 0)
        return;
    engine_catch_up(NULL);
    if (engine.is_running)
        link_drain();
    pthread_mutex_unlock(&engine.lock);
}

void engine_forget(void)
{
    xrc_stop();
    if (engine.is_running)
        link_leave();
    engine = (struct engine)NEW_ENGINE;
    nic = (struct nic){0};
}
