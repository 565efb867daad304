/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX's log. A warning or an error fails the test, unless the test captures the log. */
#ifndef RCX_TEST_LOGS_H
#define RCX_TEST_LOGS_H

#include <ucs/config/types.h>

#include <string>
#include <vector>

namespace logs
{

using Words = std::vector<std::string>;

void install();

/* Keeps the messages of this level and worse, until release() at the end of the test. */
void capture(ucs_log_level_t level = UCS_LOG_LEVEL_DIAG);
void release();
void clear();

/* The captured messages that hold all the words, in any case. */
std::vector<std::string> with(const Words &words, ucs_log_level_t level = UCS_LOG_LEVEL_PRINT);
size_t count(const Words &words, ucs_log_level_t level = UCS_LOG_LEVEL_PRINT);
std::string text();

} // namespace logs

#endif
