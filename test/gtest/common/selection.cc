/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the cases that each condition is for. */
#include "common/selection.h"

#include <climits>
#include <cstring>
#include <fnmatch.h>
#include <gtest/gtest.h>
#include <sstream>
#include <stdexcept>

namespace
{

using Cases = std::map<std::string, const testing::TestInfo *>;

std::vector<Condition> &conditions()
{
    static std::vector<Condition> all;
    return all;
}

Cases every_case()
{
    Cases cases;
    const testing::UnitTest &program = *testing::UnitTest::GetInstance();
    for (int i = 0; i < program.total_test_suite_count(); i++) {
        const testing::TestSuite &suite = *program.GetTestSuite(i);
        for (int j = 0; j < suite.total_test_count(); j++) {
            const testing::TestInfo *test = suite.GetTestInfo(j);
            cases[std::string(suite.name()) + "." + test->name()] = test;
        }
    }
    return cases;
}

std::vector<std::string> cases_below(const Condition &condition, const Cases &cases)
{
    std::map<int, std::vector<std::string>> by_line = {{INT_MAX, {}}};
    for (const auto &[name, test] : cases) {
        if (strcmp(test->file(), condition.file) == 0)
            by_line[test->line()].push_back(name);
    }
    return by_line.upper_bound(condition.line)->second;
}

/* None, if one of the patterns is stale. */
std::vector<std::string> cases_matching(const Condition &condition, const Cases &cases)
{
    std::vector<std::string> found;
    std::istringstream patterns(condition.cases);
    for (std::string pattern; std::getline(patterns, pattern, ':');) {
        const size_t before = found.size();
        for (const auto &[name, test] : cases) {
            if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0)
                found.push_back(name);
        }
        if (found.size() == before)
            return {};
    }
    return found;
}

} // namespace

bool add_condition(const Condition &condition)
{
    conditions().push_back(condition);
    return true;
}

std::map<std::string, std::string> inapplicable_cases()
{
    const Cases cases = every_case();
    std::map<std::string, std::string> reasons;
    for (const Condition &condition : conditions()) {
        const std::vector<std::string> names = condition.cases == nullptr
                                                   ? cases_below(condition, cases)
                                                   : cases_matching(condition, cases);
        if (names.empty())
            throw std::runtime_error(std::string(condition.file) + ":" +
                                     std::to_string(condition.line) + ": this is for no case");
        if (condition.holds())
            continue;
        for (const std::string &name : names)
            reasons.emplace(name, condition.why_not);
    }
    return reasons;
}

void leave_out_inapplicable_cases()
{
    std::string filter = GTEST_FLAG_GET(filter);
    for (const auto &[name, reason] : inapplicable_cases())
        filter += (filter.find('-') == std::string::npos ? "-" : ":") + name;
    GTEST_FLAG_SET(filter, filter);
}
