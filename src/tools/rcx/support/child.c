/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a job in a fresh copy of this program, with rcx loaded or without. */
#include "tools/rcx/support/child.h"

#include "tools/common/installation.h"
#include "tools/common/launch.h"
#include "tools/rcx/loader.h"
#include "tools/rcx/support/clock.h"
#include "tools/rcx/support/ucx.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ARGUMENTS = 32,
    GRACE_SECONDS = 3,
};

static const char child_option[] = "--job-in";

void *child_mailbox(int argc, char **argv, size_t size)
{
    if (argc != 3 || strcmp(argv[1], child_option) != 0) {
        return NULL;
    }
    ucx_load();
    return mailbox_open(argv[2], size);
}

/* Stock must not stand in for rcx unseen; nor rcx for stock, where UCX loads it as a module. */
static bool prepare_environment(const struct child_spec *spec)
{
    const bool is_rcx = transport_is_rcx(spec->transport);
    if (spec->keeps_environment) {
        return true;
    }
    setenv("RCX_MODE", is_rcx ? "require" : "off", 1);
    if (spec->transport == TRANSPORT_RCX_XRC) {
        setenv("RCX_TRANSPORTS", "xrc", 1);
    }
    for (const char *const *entry = spec->environment; entry != NULL && *entry != NULL; entry++) {
        putenv((char *)*entry);
    }
    return is_rcx ? launch_preload(RCX_LOADER) : launch_drop_preload(RCX_LOADER);
}

pid_t child_start(const struct child_spec *spec)
{
    char program[PATH_MAX];
    if (realpath("/proc/self/exe", program) == NULL) {
        fail("cannot resolve /proc/self/exe: %s", strerror(errno));
    }
    const struct mailbox_path address = mailbox_path(spec->mailbox);

    const char *argv[MAX_ARGUMENTS] = {NULL};
    size_t count = 0;
    for (; spec->launcher != NULL && spec->launcher[count] != NULL; count++) {
        argv[count] = spec->launcher[count];
    }
    argv[count++] = program;
    argv[count++] = child_option;
    argv[count] = address.text;

    fflush(NULL);
    const pid_t child = fork();
    if (child < 0) {
        fail("cannot start a process: %s", strerror(errno));
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (spec->output_fd != 0) {
            dup2(spec->output_fd, STDERR_FILENO);
        }
        dup2(STDERR_FILENO, STDOUT_FILENO);
        _exit((int)(prepare_environment(spec) ? launch_exec((char *const *)argv) : LAUNCH_FAILED));
    }
    return child;
}

static bool wait_for_exit(pid_t child, unsigned seconds, int *status)
{
    const struct deadline deadline = deadline_in(seconds);
    while (waitpid(child, status, WNOHANG) == 0) {
        if (deadline_passed(deadline)) {
            return false;
        }
        usleep(10000);
    }
    return true;
}

void child_wait(pid_t child, unsigned limit_seconds, struct outcome *outcome)
{
    int status = 0;
    if (!wait_for_exit(child, limit_seconds, &status)) {
        kill(child, SIGTERM);
        if (!wait_for_exit(child, GRACE_SECONDS, &status)) {
            kill(child, SIGKILL);
            waitpid(child, &status, 0);
        }
        outcome_set(outcome, VERDICT_FAILED, "not finished after %u s", limit_seconds);
    } else if (WIFSIGNALED(status)) {
        outcome_set(outcome, VERDICT_FAILED, "the process died: %s", strsignal(WTERMSIG(status)));
    } else if (outcome->verdict == VERDICT_NONE ||
               (outcome->verdict == VERDICT_PASSED && WEXITSTATUS(status) != 0)) {
        outcome_set(outcome, VERDICT_FAILED, "the process ended with status %d",
                    WEXITSTATUS(status));
    }
}

int child_output_create(void)
{
    const int fd = memfd_create("rcx-output", MFD_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETFL, O_APPEND) != 0) {
        fail("cannot create a file in memory: %s", strerror(errno));
    }
    return fd;
}

void child_output_take(int fd, char *text, size_t size)
{
    const ssize_t length = pread(fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    close(fd);
}

bool child_capture(const char *const argv[], char *text, size_t size)
{
    const int fd = child_output_create();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
    pid_t child;
    int status = -1;
    if (posix_spawn(&child, argv[0], &actions, NULL, (char *const *)argv, environ) == 0) {
        waitpid(child, &status, 0);
    }
    posix_spawn_file_actions_destroy(&actions);
    child_output_take(fd, text, size);
    return status == 0;
}

bool child_run_command(const char *const argv[], char *text, size_t size)
{
    const char *words[MAX_ARGUMENTS] = {installation_find(argv[0])};
    for (size_t i = 1; argv[i] != NULL; i++) {
        words[i] = argv[i];
    }
    *text = '\0';
    const bool succeeded = words[0] != NULL && child_capture(words, text, size);
    free((char *)words[0]);
    return succeeded;
}
