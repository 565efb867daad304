/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranks wait for their turns outside MPI, so that no waiting is counted. */
#include "tools/rcx/bench/ranks.h"

#include "tools/rcx/support/adapter_control.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

enum {
    TURN_LIMIT_SECONDS = 120,
};

void ranks_load(struct ranks *ranks, struct job *job, const char *library)
{
    ranks->job = job;
    ranks->traffic.window = job->row.window;
    ranks->library = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    if (ranks->library == NULL) {
        fail("cannot load Open MPI (%s); add its folder to LD_LIBRARY_PATH", dlerror());
    }
}

void *ranks_symbol(const struct ranks *ranks, const char *name)
{
    void *symbol = dlsym(ranks->library, name);
    if (symbol == NULL) {
        fail("the MPI library has no %s; this row needs Open MPI", name);
    }
    return symbol;
}

static void pass_turn(const struct ranks *ranks)
{
    adapter_settle();
    sem_post(&ranks->job->turns[1 - ranks->rank]);
}

static void await_turn(const struct ranks *ranks)
{
    const struct timespec limit = {.tv_sec = time(NULL) + TURN_LIMIT_SECONDS};
    while (sem_timedwait(&ranks->job->turns[ranks->rank], &limit) != 0) {
        if (errno != EINTR) {
            fail("the other MPI rank does not answer: %s", strerror(errno));
        }
    }
}

void ranks_give_turn(const struct ranks *ranks, const struct meter *meter)
{
    meter_release_adapter(meter);
    pass_turn(ranks);
    await_turn(ranks);
    meter_hold_adapter(meter);
}

void ranks_run(struct ranks *ranks, void (*answer)(struct ranks *ranks))
{
    if (ranks->rank == 0) {
        meter_warm_up(&ranks->traffic);
        meter_measure(&ranks->traffic, ranks->job);
        ranks->job->finished = true;
        pass_turn(ranks);
        return;
    }
    for (await_turn(ranks); !ranks->job->finished; await_turn(ranks)) {
        answer(ranks);
        pass_turn(ranks);
    }
}
