/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting with a deadline. What cannot go on throws, which fails the test and ends it. */
#ifndef RCX_TEST_WAIT_H
#define RCX_TEST_WAIT_H

#include <uct/api/uct.h>

#include <functional>
#include <ostream>
#include <string>

/* RCX_TEST_DEADLINE_MS, or 20 seconds. */
int deadline_ms();

/* As a default argument, the place of the call. */
struct Caller {
    explicit Caller(const char *file = __builtin_FILE(), int line = __builtin_LINE())
        : file(file), line(line)
    {
    }
    const char *file;
    int line;
};

[[noreturn]] void give_up(const std::string &why, Caller caller = Caller());
void require_ok(ucs_status_t status, Caller caller = Caller());

double seconds_now();

/* Progresses every polled node of this thread once, and returns the number of events. */
unsigned progress();
void progress_until(const std::function<bool()> &done, Caller caller = Caller());

/* Gives what must not happen the chance to happen. */
void progress_until_quiet(Caller caller = Caller());

/* Waits for the adapter or another thread, and progresses nothing. */
void sleep_until(const std::function<bool()> &done, Caller caller = Caller());

/* Calls again, with progress in between, while the answer is UCS_ERR_NO_RESOURCE. */
ucs_status_t retry(const std::function<ucs_status_t()> &call, Caller caller = Caller());

/* Makes googletest print a status by name. */
void PrintTo(ucs_status_t status, std::ostream *out);

#endif
