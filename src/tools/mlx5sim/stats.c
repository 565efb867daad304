/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a command as a child, and prints the counters of all its processes. */
#include "tools/mlx5sim/stats.h"

#include "sim/base/counters.h"
#include "tools/common/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * A System V segment that is marked for removal can still be attached by its id. It thus reaches
 * processes whose launcher closed every descriptor, and goes with the last of them.
 */
static const struct counters *share_counters(void)
{
    const char *outer = getenv(COUNTERS_VARIABLE);
    int id = shmget(IPC_PRIVATE, sizeof(struct counters), 0600);
    const struct counters *totals;
    char *ids;

    if (id < 0)
        return NULL;
    totals = shmat(id, NULL, SHM_RDONLY);
    shmctl(id, IPC_RMID, NULL);
    if ((intptr_t)totals == -1 || asprintf(&ids, "%d %s", id, outer ? outer : "") < 0)
        return NULL;
    if (setenv(COUNTERS_VARIABLE, ids, 1) != 0)
        totals = NULL;
    free(ids);
    return totals;
}

/* What comes from the terminal has reached the child too, except a session leader's hang-up. */
static bool needs_forwarding(const siginfo_t *info)
{
    if (info->si_signo == SIGHUP && getsid(0) == getpid())
        return true;
    return info->si_signo != SIGCHLD && info->si_code <= 0;
}

static int wait_and_forward(pid_t child, const sigset_t *signals)
{
    siginfo_t info;
    int status = 0;

    while (waitpid(child, &status, WNOHANG) == 0) {
        if (sigwaitinfo(signals, &info) > 0 && needs_forwarding(&info))
            kill(child, info.si_signo);
    }
    return status;
}

static void die_of(int number)
{
    sigset_t only;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
}

int stats_run(char *const command[])
{
    const struct counters *totals = share_counters();
    pid_t parent = getpid();
    sigset_t signals;
    sigset_t before;
    pid_t child;
    int status;

    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, &signals, &before);
    signal(SIGCHLD, SIG_DFL);
    child = totals ? fork() : -1;
    if (child < 0) {
        perror("mlx5sim: --stats");
        return LAUNCH_FAILED;
    }
    if (child == 0) {
        /* SIGKILL cannot be forwarded. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        _exit(getppid() == parent ? (int)launch_exec(command) : LAUNCH_FAILED);
    }

    status = wait_and_forward(child, &signals);
    for (enum counter counter = 0; counter < NUM_COUNTERS; counter++)
        fprintf(stderr, "%s %" PRIu64 "\n", counter_names[counter], totals->values[counter]);
    if (WIFSIGNALED(status))
        die_of(WTERMSIG(status));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
