/* SPDX-License-Identifier: BSD-3-Clause */
/* The handler that sees each of UCX's log messages. */
#include "common/logs.h"

#include <ucs/debug/log_def.h>

#include <algorithm>
#include <gtest/gtest.h>
#include <mutex>

namespace
{

struct Line {
    ucs_log_level_t level;
    std::string text;
};

std::mutex lock;
std::vector<Line> lines;
bool capturing;
ucs_log_level_t users_level;

ucs_log_func_rc_t on_message(const char *, unsigned, const char *, ucs_log_level_t level,
                             const ucs_log_component_config_t *, const char *format, va_list args)
{
    char text[4096];
    va_list copy;
    va_copy(copy, args);
    vsnprintf(text, sizeof(text), format, copy);
    va_end(copy);

    std::lock_guard<std::mutex> guard(lock);
    bool leak = strstr(text, "not returned to mpool") != nullptr;
    if (capturing && !leak && level != UCS_LOG_LEVEL_FATAL) {
        lines.push_back({level, text});
        return users_level > UCS_LOG_LEVEL_WARN ? UCS_LOG_FUNC_RC_CONTINUE : UCS_LOG_FUNC_RC_STOP;
    }
    if (level <= UCS_LOG_LEVEL_WARN)
        ADD_FAILURE() << "unexpected log message: " << text;
    return UCS_LOG_FUNC_RC_CONTINUE;
}

} // namespace

namespace logs
{

void install()
{
    users_level = ucs_global_opts.log_component.log_level;
    ucs_log_push_handler(on_message);
}

void capture(ucs_log_level_t level)
{
    std::lock_guard<std::mutex> guard(lock);
    capturing = true;
    ucs_global_opts.log_component.log_level = std::max(level, users_level);
}

void release()
{
    clear();
    std::lock_guard<std::mutex> guard(lock);
    if (capturing)
        ucs_global_opts.log_component.log_level = users_level;
    capturing = false;
}

void clear()
{
    std::lock_guard<std::mutex> guard(lock);
    lines.clear();
}

std::vector<std::string> with(const Words &words, ucs_log_level_t level)
{
    std::lock_guard<std::mutex> guard(lock);
    std::vector<std::string> found;
    for (const Line &line : lines) {
        auto holds = [&](const std::string &word) {
            return strcasestr(line.text.c_str(), word.c_str()) != nullptr;
        };
        if (line.level <= level && std::all_of(words.begin(), words.end(), holds))
            found.push_back(line.text);
    }
    return found;
}

size_t count(const Words &words, ucs_log_level_t level)
{
    return with(words, level).size();
}

std::string text()
{
    std::string all;
    for (const std::string &line : with({}))
        all += line + "\n";
    return all;
}

} // namespace logs
