/* SPDX-License-Identifier: BSD-3-Clause */
/* Zeroed memory in which each request of a round gets a place of its own, between gaps. */
#ifndef RCX_TEST_MODEL_ARENA_H
#define RCX_TEST_MODEL_ARENA_H

#include "common/memory.h"

namespace model
{

constexpr size_t longest_payload = 12000;

class Arena
{
public:
    explicit Arena(Span memory) : memory_(memory) {}

    bool is_full() const { return used_ + 3 * longest_payload > memory_.length; }

    Span take(size_t length, size_t alignment = 1)
    {
        const size_t start = (used_ + alignment) / alignment * alignment;
        used_ = start + length;
        return memory_.sub(start, length);
    }

    /* Owners zero their places first. False if anything else was written. */
    bool reset() { return memory_.first(std::exchange(used_, 0) + longest_payload / 2).is_clear(); }

private:
    Span memory_;
    size_t used_ = 0;
};

} // namespace model

#endif
