/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts this program again, for a peer or for a test that needs another simulated adapter. */
#ifndef RCX_TEST_RERUN_H
#define RCX_TEST_RERUN_H

#include <string>
#include <sys/types.h>
#include <vector>

/* The child gets `file`, which is closed here, as each of `as_files`. */
pid_t start_self(const std::string &simulator_options, const std::string &argument, int file,
                 const std::vector<int> &as_files);

/*
 * Runs the current test in a new process, under these options of `mlx5sim run`, and takes over its
 * outcome. Returns true here, and false in the new process, where the test must go on.
 */
bool rerun_on(const std::string &simulator_options = "");
/* Whether this is such a new process. */
bool is_rerun();

#endif
