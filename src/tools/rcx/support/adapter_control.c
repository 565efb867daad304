/* SPDX-License-Identifier: BSD-3-Clause */
/* Control over the adapter, through mlx5sim's calls where the process has them. */
#include "tools/rcx/support/adapter_control.h"

#include "sim/api/mlx5sim.h"
#include "tools/rcx/support/outcome.h"

#include <dlfcn.h>
#include <unistd.h>

enum {
    SETTLE_LIMIT_MS = 30000,
    HARDWARE_SETTLE_US = 500,
    YIELD_US = 20,
};

static struct {
    __typeof__(mlx5sim_pause) *pause;
    __typeof__(mlx5sim_resume) *resume;
    __typeof__(mlx5sim_settle) *settle;
} simulator;

__attribute__((constructor)) static void find_simulator(void)
{
    simulator.pause = dlsym(RTLD_DEFAULT, "mlx5sim_pause");
    simulator.resume = dlsym(RTLD_DEFAULT, "mlx5sim_resume");
    simulator.settle = dlsym(RTLD_DEFAULT, "mlx5sim_settle");
}

bool adapter_is_simulated(void)
{
    return simulator.settle != NULL;
}

void adapter_hold(void)
{
    if (adapter_is_simulated()) {
        simulator.pause();
    }
}

void adapter_release(void)
{
    if (adapter_is_simulated()) {
        simulator.resume();
    }
}

void adapter_settle(void)
{
    if (!adapter_is_simulated()) {
        usleep(HARDWARE_SETTLE_US);
    } else if (!simulator.settle(SETTLE_LIMIT_MS)) {
        fail("the simulated adapter is still busy after %d ms", SETTLE_LIMIT_MS);
    }
}

void adapter_yield(void)
{
    if (adapter_is_simulated()) {
        usleep(YIELD_US);
    }
}
