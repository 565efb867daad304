/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls mlx5sim's controls through dlsym. */
#include "common/simulator.h"

#include "common/wait.h"
#include "sim/api/mlx5sim.h"

#include <dlfcn.h>
#include <unistd.h>

#define CONTROL(name) reinterpret_cast<decltype(&(name))>(find_control(#name))

namespace
{

bool paused;
bool injected;

void *find_control(const char *name)
{
    void *control = dlsym(RTLD_DEFAULT, name);
    if (control == nullptr)
        give_up(std::string("the simulator has no ") + name);
    return control;
}

} // namespace

namespace sim
{

bool present()
{
    static const bool found = dlsym(RTLD_DEFAULT, "mlx5sim_counter") != nullptr;
    return found;
}

void settle()
{
    constexpr useconds_t moment_us = 2000;
    if (!present() || paused)
        usleep(moment_us);
    else if (!CONTROL(mlx5sim_settle)(deadline_ms()))
        give_up("the adapter does not come to rest");
}

uint64_t counter(const char *name)
{
    uint64_t value;
    if (!CONTROL(mlx5sim_counter)(name, &value))
        give_up(std::string("the simulator has no counter ") + name);
    return value;
}

uint64_t qp_attribute(uint32_t qp_number, const char *name)
{
    uint64_t value;
    if (!CONTROL(mlx5sim_qp_attribute)(qp_number, name, &value))
        give_up(std::string("the simulator knows no QP attribute ") + name);
    return value;
}

void inject(const std::string &setting)
{
    if (!CONTROL(mlx5sim_inject)(setting.c_str()))
        give_up("the simulator refuses " + setting);
    injected = true;
    /* A row that reorders does so throughout. */
    if ((setting == "clear" || setting == "reorder=off") && getenv("RCX_TEST_REORDER") != nullptr)
        inject("reorder=on");
}

void heal()
{
    if (injected)
        inject("clear");
    injected = false;
}

std::string launcher()
{
    Dl_info library; /* PREFIX/lib/rcx/libmlx5sim.so */
    dladdr(find_control("mlx5sim_counter"), &library);
    const std::string path = library.dli_fname;
    return path.substr(0, path.rfind('/')) + "/../../bin/mlx5sim";
}

uint64_t Delta::operator()() const
{
    settle();
    return counter(name_) - start_;
}

Pause::Pause()
{
    if (present())
        CONTROL(mlx5sim_pause)();
    paused = true;
}

Pause::~Pause()
{
    paused = false;
    if (present())
        CONTROL(mlx5sim_resume)();
}

} // namespace sim
