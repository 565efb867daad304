/* SPDX-License-Identifier: BSD-3-Clause */
/* What all parts of the model share: the dice, the counts, and the first broken promise. */
#ifndef RCX_TEST_MODEL_RUN_H
#define RCX_TEST_MODEL_RUN_H

#include "common/environment.h"
#include "common/random.h"
#include "common/simulator.h"
#include "common/wait.h"

#include <map>
#include <optional>

namespace model
{

class Run
{
public:
    void count(const std::string &event) { counts[event]++; }

    /* Only records it, since a callback of the transport must not throw. */
    void object(const std::string &violation)
    {
        if (first_violation_.empty())
            first_violation_ = violation;
    }
    void require(bool holds, const char *violation)
    {
        if (!holds)
            object(violation);
    }
    void stop_at_violation() const
    {
        if (!first_violation_.empty())
            give_up("after " + std::to_string(operations) + " operations (" + round +
                    "): " + first_violation_);
    }

    Random random{test_seed()};
    std::map<std::string, size_t> counts, faults;
    std::string round;            /* its flavour and its faults so far */
    size_t operations = 0;        /* requests and receives that were accepted and not withdrawn */
    uint64_t arrivals = 0;        /* a clock that ticks as each message arrives */
    bool receives_first = false;  /* in this round, a tag message is drawn with a receive for it */
    bool callbacks_act = false;   /* they may post and destroy */
    bool resources_short = false; /* in this round, a call may fail to allocate */
    std::optional<sim::Delta> held_writes; /* acknowledged, but still on their way to memory */

private:
    std::string first_violation_;
};

} // namespace model

#endif
