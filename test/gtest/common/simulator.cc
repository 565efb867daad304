/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls mlx5sim's controls through dlsym. */
#include "common/simulator.h"

#include "common/wait.h"
#include "sim/api/mlx5sim.h"

#include <climits>
#include <dlfcn.h>
#include <sstream>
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
}

void heal()
{
    if (injected)
        inject("clear");
    injected = false;
}

std::vector<std::string> command_for_self(const std::string &options)
{
    std::vector<std::string> words;
    if (!options.empty()) {
        Dl_info library; /* PREFIX/lib/rcx/libmlx5sim.so */
        dladdr(find_control("mlx5sim_counter"), &library);
        const std::string path = library.dli_fname;
        words = {path.substr(0, path.rfind('/')) + "/../../bin/mlx5sim", "run"};
        std::istringstream in(options + " --");
        for (std::string word; in >> word;)
            words.push_back(word);
    }
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        give_up("this program cannot find itself");
    words.emplace_back(self);
    return words;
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
