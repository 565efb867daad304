/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that answers peers and keeps time, as the kernel does while a program is busy. */
#include "sim/cm/agent.h"

#include "sim/base/util.h"
#include "sim/nic/engine.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define EVENTS_PER_ROUND 32
#define NO_HANDLE        MAX_IDS

struct agent {
    struct agent_calls calls;
    pthread_t thread;
    int watched; /* an epoll set, whose entries hold handles */
    int alarm;
    struct timers timers;
    struct timer *heap[1 + MAX_IDS];
};

static struct agent *current;

static void set_alarm(const struct agent *agent, uint64_t deadline)
{
    const struct itimerspec when = {.it_value = to_timespec(deadline == NEVER ? 0 : deadline)};

    timerfd_settime(agent->alarm, TFD_TIMER_ABSTIME, &when, NULL);
}

static void run_timers(struct agent *agent)
{
    struct timer *first;

    while ((first = timers_first(&agent->timers)) && first->deadline <= clock_ns()) {
        timer_cancel(&agent->timers, first);
        agent->calls.expired(OWNER_OF(first, struct cm_id, timer));
    }
    set_alarm(agent, first ? first->deadline : NEVER);
}

/* False once the agent is dismissed. */
static bool serve_round(struct agent *agent)
{
    struct epoll_event events[EVENTS_PER_ROUND];
    int ready = epoll_wait(agent->watched, events, EVENTS_PER_ROUND, -1);
    bool is_wanted;

    engine_lock();
    is_wanted = agent == current;
    for (int i = 0; is_wanted && i < ready; i++) {
        struct cm_id *id = table_find(&cm_ids, events[i].data.u32);

        if (id && id->is_watched)
            agent->calls.readable(id);
    }
    if (is_wanted)
        run_timers(agent);
    engine_unlock();
    return is_wanted;
}

static void *serve(void *agent)
{
    prctl(PR_SET_NAME, "mlx5sim-cm");
    while (serve_round(agent))
        continue;
    return NULL;
}

static int add(const struct agent *agent, int fd, uint32_t handle)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = handle};

    return epoll_ctl(agent->watched, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : errno;
}

static void discard(struct agent *agent)
{
    close(agent->watched);
    close(agent->alarm);
    free(agent);
}

static int launch(struct agent *agent)
{
    sigset_t all;
    sigset_t before;
    int error;

    /* The thread inherits this mask, so the program's signals never come to it. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    error = pthread_create(&agent->thread, NULL, serve, agent);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int agent_start(const struct agent_calls *calls)
{
    struct agent *agent;
    int error;

    if (current)
        return 0;
    agent = calloc(1, sizeof(*agent));
    if (!agent)
        return ENOMEM;
    agent->calls = *calls;
    agent->timers.heap = agent->heap;
    agent->watched = epoll_create1(EPOLL_CLOEXEC);
    agent->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    error = agent->watched < 0 || agent->alarm < 0 ? errno : add(agent, agent->alarm, NO_HANDLE);
    if (!error)
        error = launch(agent);
    if (error)
        discard(agent);
    else
        current = agent;
    return error;
}

int agent_watch(struct cm_id *id)
{
    int error = add(current, id->socket, id->handle);

    id->is_watched = !error;
    return error;
}

void agent_unwatch(struct cm_id *id)
{
    if (id->is_watched)
        epoll_ctl(current->watched, EPOLL_CTL_DEL, id->socket, NULL);
    id->is_watched = false;
}

void agent_set_timer(struct cm_id *id, uint64_t from_now_ns)
{
    timer_set(&current->timers, &id->timer, clock_ns() + from_now_ns);
    set_alarm(current, timers_first(&current->timers)->deadline);
}

void agent_cancel_timer(struct cm_id *id)
{
    if (timer_is_set(&id->timer))
        timer_cancel(&current->timers, &id->timer);
}

struct agent *agent_dismiss(void)
{
    struct agent *agent = current;

    current = NULL;
    if (agent)
        set_alarm(agent, clock_ns());
    return agent;
}

void agent_join(struct agent *dismissed)
{
    if (dismissed) {
        pthread_join(dismissed->thread, NULL);
        discard(dismissed);
    }
}

void agent_forget(void)
{
    if (current)
        discard(current);
    current = NULL;
}
