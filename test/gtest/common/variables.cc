/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and sets environment variables. */
#include "common/variables.h"

#include <stdexcept>

uint64_t number_from_environment(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    if (text == nullptr)
        return fallback;
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    if (end == text || *end != '\0')
        throw std::runtime_error(std::string(name) + " must be a number, not '" + text + "'");
    return value;
}

uint64_t test_seed()
{
    return number_from_environment("RCX_TEST_SEED", 1);
}

ScopedVariable::ScopedVariable(std::string name, const std::string &value) : name_(std::move(name))
{
    if (const char *previous = getenv(name_.c_str()))
        previous_ = previous;
    setenv(name_.c_str(), value.c_str(), 1);
}

ScopedVariable::~ScopedVariable()
{
    if (previous_)
        setenv(name_.c_str(), previous_->c_str(), 1);
    else
        unsetenv(name_.c_str());
}
