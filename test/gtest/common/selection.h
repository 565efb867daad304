/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which cases apply to this run. The others are neither listed nor run. A condition may ask what
 * the transport is, the version of UCX and the adapter's profile; never what the transport offers.
 */
#ifndef RCX_TEST_SELECTION_H
#define RCX_TEST_SELECTION_H

#include <map>
#include <string>

struct Condition {
    const char *cases; /* patterns with colons between them, or null for the test that follows */
    bool (*holds)();
    const char *why_not;
    const char *file;
    int line;
};

bool add_condition(const Condition &condition);

#define CONDITION_JOIN(a, b) a##b
#define CONDITION_NAME(n)    CONDITION_JOIN(condition_, n)

/* For the cases that match, as in "Tags.*:Race.*". */
#define CASES_ONLY_IF(cases, holds, why_not)                                                       \
    const bool CONDITION_NAME(__COUNTER__) =                                                       \
        add_condition({cases, []() -> bool { return holds; }, why_not, __FILE__, __LINE__})

/* For the test below it. */
#define ONLY_IF(holds, why_not) CASES_ONLY_IF(nullptr, holds, why_not)

/* Each case that does not apply, with the reason. Throws if a condition is for no case. */
std::map<std::string, std::string> inapplicable_cases();

/* Takes them out of googletest's filter. */
void leave_out_inapplicable_cases();

#endif
