/* SPDX-License-Identifier: BSD-3-Clause */
/* The rcx command. It links no UCX library, so that `rcx run` starts at once and anywhere. */
#include "tools/common/installation.h"
#include "tools/common/launch.h"
#include "tools/rcx/loader.h"
#include "tools/rcx/version.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: rcx COMMAND [ARGUMENT]...\n"
    "Faster rc_mlx5 and dc_mlx5 transports for UCX.\n"
    "\n"
    "Commands:\n"
    "  run     run a program with rcx in place of stock rc_mlx5 and dc_mlx5\n"
    "  stat    show what rcx is doing in your running processes\n"
    "  doctor  check that rcx can work on this machine, and that a job would use it\n"
    "  verify  check data on an adapter, against a stock peer too, and write a report\n"
    "  bench   measure the cost of a message on rcx and on stock UCX\n"
    "\n"
    "Options:\n"
    "  -h, --help     show this text; each command has its own\n"
    "  -V, --version  show the version\n";

static const char run_usage[] =
    "Usage: rcx run [--] PROGRAM [ARGUMENT]...\n"
    "Runs PROGRAM and its children with rcx in place of UCX's stock rc_mlx5 and dc_mlx5.\n"
    "\n"
    "Set UCX_LOG_LEVEL=info to see a line with \"rcx:\" for each interface that opens.\n"
    "The exit status is PROGRAM's; or 125 if rcx is not installed whole, 126 if PROGRAM\n"
    "cannot be run, and 127 if it is not found.\n";

static bool is_option(const char *argument, const char *short_form, const char *long_form)
{
    return strcmp(argument, short_form) == 0 || strcmp(argument, long_form) == 0;
}

static int print_version(void)
{
    version_print(stdout);
    return EXIT_SUCCESS;
}

static int run(char **argv)
{
    if (*argv != NULL && **argv == '-') {
        if (is_option(*argv, "-h", "--help")) {
            fputs(run_usage, stdout);
            return EXIT_SUCCESS;
        }
        if (is_option(*argv, "-V", "--version")) {
            return print_version();
        }
        if (strcmp(*argv, "--") != 0) {
            errx(LAUNCH_USAGE, "run: unknown option '%s'; see 'rcx run --help'", *argv);
        }
        argv++;
    }
    if (*argv == NULL) {
        errx(LAUNCH_USAGE, "run: no program given; see 'rcx run --help'");
    }
    if (!launch_preload(RCX_LOADER)) {
        return LAUNCH_FAILED;
    }
    return launch_exec(argv);
}

/* The other commands are programs of their own. */
static int hand_over(char **argv)
{
    char file_name[32];
    snprintf(file_name, sizeof(file_name), "rcx-%s", argv[0]);
    argv[0] = installation_find(file_name);
    return (int)(argv[0] == NULL ? LAUNCH_FAILED : launch_exec(argv));
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs(usage, stderr);
        return LAUNCH_USAGE;
    }

    const char *command = argv[1];
    if (is_option(command, "-h", "--help") || strcmp(command, "help") == 0) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (is_option(command, "-V", "--version")) {
        return print_version();
    }
    if (strcmp(command, "run") == 0) {
        return run(argv + 2);
    }
    if (strcmp(command, "doctor") == 0 || strcmp(command, "verify") == 0 ||
        strcmp(command, "bench") == 0 || strcmp(command, "stat") == 0) {
        return hand_over(argv + 1);
    }
    errx(LAUNCH_USAGE, "unknown %s '%s'; see 'rcx --help'", *command == '-' ? "option" : "command",
         command);
}
