/* SPDX-License-Identifier: BSD-3-Clause */
/* Spawns this program, and relays the outcome of the one test that it ran. */
#include "common/rerun.h"

#include "common/environment.h"
#include "common/simulator.h"
#include "common/wait.h"

#include <climits>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>

namespace
{

/* A nested run starts from the options of the outer one. */
constexpr const char *plain_adapter = "--profile cx5 --link ib ";
constexpr const char *marker = "RCX_TEST_IS_RERUN";

/* Under `mlx5sim run` if there are options. */
std::vector<std::string> command_for_self(const std::string &options)
{
    std::vector<std::string> words;
    if (!options.empty()) {
        words = {sim::launcher(), "run"};
        std::istringstream in(options + " --");
        for (std::string word; in >> word;)
            words.push_back(word);
    }
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        give_up("this program cannot find itself");
    words.emplace_back(self);
    return words;
}

void relay(const std::string &options)
{
    if (!sim::present())
        GTEST_SKIP() << "it needs a simulated adapter of its own";
    const testing::TestInfo *test = testing::UnitTest::GetInstance()->current_test_info();
    const ScopedVariable marked(marker, "1");
    int ends[2];
    ASSERT_EQ(0, pipe2(ends, O_CLOEXEC));
    const pid_t child =
        start_self(std::string(plain_adapter) + options,
                   std::string("--gtest_filter=") + test->test_suite_name() + "." + test->name(),
                   ends[1], {STDOUT_FILENO, STDERR_FILENO});

    /* The child has deadlines of its own. */
    std::string output;
    char bytes[4096];
    for (ssize_t length; (length = read(ends[0], bytes, sizeof(bytes))) > 0;)
        output.append(bytes, length);
    close(ends[0]);
    int status = -1;
    waitpid(child, &status, 0);

    /* googletest's own lines would be taken for those of this run. */
    const size_t start = output.find("[ RUN ");
    ASSERT_NE(std::string::npos, start) << "with " << options << ":\n" << output;
    output.erase(0, output.find('\n', start) + 1);
    output.resize(std::min(output.size(), output.find("[  FAILED  ]")));
    if (status != 0)
        FAIL() << "with " << options << ", wait status " << status << ":\n" << output;
    const size_t reason = output.find("Skipped\n");
    if (reason != std::string::npos) {
        const std::string rest = output.substr(reason + strlen("Skipped\n"));
        GTEST_SKIP() << rest.substr(0, rest.find('\n'));
    }
}

} // namespace

pid_t start_self(const std::string &simulator_options, const std::string &argument, int file,
                 const std::vector<int> &as_files)
{
    std::vector<std::string> words = command_for_self(simulator_options);
    words.push_back(argument);
    std::vector<char *> arguments, variables;
    arguments.reserve(words.size() + 1);
    for (std::string &word : words)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);
    /* The child must not take this run's shard or report file for its own. */
    for (char **variable = environ; *variable != nullptr; variable++) {
        if (strncmp(*variable, "GTEST_", strlen("GTEST_")) != 0)
            variables.push_back(*variable);
    }
    variables.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int as_file : as_files)
        posix_spawn_file_actions_adddup2(&actions, file, as_file);
    pid_t child;
    const int error =
        posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), variables.data());
    posix_spawn_file_actions_destroy(&actions);
    close(file);
    if (error != 0)
        give_up(words[0] + ": " + strerror(error));
    return child;
}

bool is_rerun()
{
    return getenv(marker) != nullptr;
}

bool rerun_on(const std::string &simulator_options)
{
    if (is_rerun())
        return false;
    relay(simulator_options);
    return true;
}
