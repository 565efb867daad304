/* SPDX-License-Identifier: BSD-3-Clause */
/* A seeded generator that gives the same numbers with every compiler. */
#ifndef RCX_TEST_RANDOM_H
#define RCX_TEST_RANDOM_H

#include <cstddef>
#include <cstdint>
#include <vector>

class Random
{
public:
    explicit Random(uint64_t seed) : state_(seed) {}

    /* SplitMix64. */
    uint64_t next()
    {
        uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
        return mixed ^ mixed >> 31;
    }
    size_t below(size_t limit) { return next() % limit; }
    size_t between(size_t low, size_t high) { return low + below(high - low + 1); }
    bool one_in(size_t chances) { return below(chances) == 0; }
    template <typename T> const T &pick(const std::vector<T> &from)
    {
        return from[below(from.size())];
    }

private:
    uint64_t state_;
};

#endif
