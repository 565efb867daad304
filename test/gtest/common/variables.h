/* SPDX-License-Identifier: BSD-3-Clause */
/* Environment variables: those that steer the suite, and those that a test sets. */
#ifndef RCX_TEST_VARIABLES_H
#define RCX_TEST_VARIABLES_H

#include <cstdint>
#include <optional>
#include <string>

/* The value of a numeric variable such as RCX_TEST_SEED. */
uint64_t number_from_environment(const char *name, uint64_t fallback);
uint64_t test_seed();

class ScopedVariable
{
public:
    ScopedVariable(std::string name, const std::string &value);
    ScopedVariable(const ScopedVariable &) = delete;
    ~ScopedVariable();

private:
    std::string name_;
    std::optional<std::string> previous_;
};

#endif
