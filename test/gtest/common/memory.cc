/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills and compares memory with the C library, which is fast in an unoptimised build too. */
#include "common/memory.h"

#include "common/random.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace
{

/* A prime, so that the pattern repeats at no distance that a ring or a packet has. */
constexpr size_t pattern_length = 65521;

const std::vector<uint8_t> &pattern()
{
    static const std::vector<uint8_t> bytes = [] {
        Random random(0);
        std::vector<uint8_t> made(pattern_length);
        for (uint8_t &byte : made)
            byte = random.between(1, UINT8_MAX);
        return made;
    }();
    return bytes;
}

std::string compare(const void *actual, size_t actual_length, const void *expected, size_t length)
{
    if (actual_length != length)
        return std::to_string(actual_length) + " bytes instead of " + std::to_string(length);
    if (length == 0 || memcmp(actual, expected, length) == 0)
        return "";
    const auto *start = static_cast<const uint8_t *>(actual);
    auto [got, wanted] =
        std::mismatch(start, start + length, static_cast<const uint8_t *>(expected));
    return "byte " + std::to_string(got - start) + " of " + std::to_string(length) + " is " +
           std::to_string(*got) + " instead of " + std::to_string(*wanted);
}

} // namespace

const Span &Span::randomize() const
{
    static std::atomic<size_t> calls;
    size_t phase = Random(calls++).below(pattern_length);
    for (size_t done = 0; done < length; phase = 0) {
        size_t piece = std::min(length - done, pattern_length - phase);
        memcpy(data + done, pattern().data() + phase, piece);
        done += piece;
    }
    return *this;
}

void Span::clear() const
{
    memset(data, 0, length);
}

bool Span::is_clear() const
{
    return length == 0 || (data[0] == 0 && memcmp(data, data + 1, length - 1) == 0);
}

std::string difference(const std::string &actual, const std::string &expected)
{
    return compare(actual.data(), actual.size(), expected.data(), expected.size());
}

std::string difference(const Span &actual, const Span &expected)
{
    return compare(actual.data, actual.length, expected.data, expected.length);
}
