/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator in the life of a process: its first use, forks and exit. */
#include "sim/os/lifetime.h"

#include "sim/base/counters.h"
#include "sim/cm/device.h"
#include "sim/nic/engine.h"
#include "sim/os/trap.h"
#include "sim/os/tripwire.h"
#include "sim/strict/withhold.h"
#include "sim/uverbs/context.h"
#include "sim/uverbs/events.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define EXIT_BAD_OPTIONS 125

/* The child has copies of the parent's objects, but no thread to serve them. It starts afresh. */
static void start_child(void)
{
    withhold_forget_all();
    engine_forget();
    channel_forget_all();
    tripwire_forget();
    objects_forget_all();
    counters_forget();
    contexts_inherit();
    cm_inherit();
}

static void init_once(void)
{
    struct option_error error;

    if (!options_load(&sim_options, &error)) {
        fprintf(stderr, "mlx5sim: %s\n", error.text);
        _exit(EXIT_BAD_OPTIONS);
    }
    os_services = (struct os_services){trap_refresh, tripwire_set, tripwire_remove};
    counters_attach();
    fault_start(events_notify_device);
    pthread_atfork(engine_lock, engine_unlock, start_child);
}

void simulator_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, init_once);
}

__attribute__((destructor)) static void finish(void)
{
    engine_exit();
}
