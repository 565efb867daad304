/* SPDX-License-Identifier: BSD-3-Clause */
/* Progress loops that leave the processor to the simulated adapter when they are idle. */
#include "common/wait.h"

#include "common/node.h"
#include "common/simulator.h"

#include <cstring>
#include <ctime>
#include <stdexcept>
#include <unistd.h>

namespace
{

void loop_until(const std::function<bool()> &done, unsigned (*work)(), Caller caller)
{
    constexpr useconds_t nap_us = 20;
    const double deadline = seconds_now() + deadline_ms() / 1e3;
    while (!done()) {
        if (work() == 0)
            usleep(nap_us);
        if (seconds_now() > deadline)
            give_up("timed out", caller);
    }
}

} // namespace

void give_up(const std::string &why, Caller caller)
{
    throw std::runtime_error(std::string(basename(caller.file)) + ":" +
                             std::to_string(caller.line) + ": " + why);
}

void require_ok(ucs_status_t status, Caller caller)
{
    if (status != UCS_OK)
        give_up(ucs_status_string(status), caller);
}

int deadline_ms()
{
    static const uint64_t deadline = number_from_environment("RCX_TEST_DEADLINE_MS", 20000);
    return static_cast<int>(deadline);
}

double seconds_now()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

unsigned progress()
{
    unsigned events = 0;
    for (Node *node : Node::of_this_thread()) {
        if (node->polled)
            events += uct_worker_progress(node->worker);
    }
    return events;
}

void progress_until(const std::function<bool()> &done, Caller caller)
{
    loop_until(done, progress, caller);
}

void progress_until_quiet(Caller caller)
{
    constexpr int quiet_rounds = 2;
    /* Stock takes one error CQE per call, and does not count it as an event. */
    const int idle_calls = on_rcx() ? 1 : 700;
    const double deadline = seconds_now() + deadline_ms() / 1e3;
    for (int quiet = 0; quiet < quiet_rounds; quiet++) {
        sim::settle();
        for (int idle = 0; idle < idle_calls; idle++) {
            if (progress() == 0)
                continue;
            quiet = idle = 0;
            if (seconds_now() > deadline)
                give_up("progress never runs out of events", caller);
        }
    }
}

void sleep_until(const std::function<bool()> &done, Caller caller)
{
    loop_until(
        done, [] { return 0U; }, caller);
}

ucs_status_t retry(const std::function<ucs_status_t()> &call, Caller caller)
{
    ucs_status_t status = call();
    if (status == UCS_ERR_NO_RESOURCE)
        progress_until([&] { return (status = call()) != UCS_ERR_NO_RESOURCE; }, caller);
    return status;
}

void PrintTo(ucs_status_t status, std::ostream *out)
{
    *out << ucs_status_string(status);
}
