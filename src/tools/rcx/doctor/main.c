/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx doctor: runs each examination in turn, and prints what was found. */
#include "tools/rcx/doctor/activation.h"
#include "tools/rcx/doctor/adapters.h"
#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/doctor/limits.h"
#include "tools/rcx/doctor/program.h"
#include "tools/rcx/doctor/settings.h"
#include "tools/rcx/doctor/software.h"
#include "tools/rcx/doctor/trial.h"
#include "tools/rcx/support/child.h"
#include "tools/rcx/support/cli.h"

#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: rcx doctor [--ranks N] [--ucx PATH] [--json] [-- COMMAND...]\n"
    "Checks UCX, the adapters, the limits and the settings, and makes a loopback transfer\n"
    "over rcx on each active port. Each finding comes with its remedy.\n"
    "With a job's COMMAND, which is not run, it says whether that job would use rcx.\n"
    "\n"
    "  --ranks N   ask UCP which transports would carry a job of N ranks; by default, as\n"
    "              many as COMMAND starts\n"
    "  --ucx PATH  examine the UCX that is installed there, not COMMAND's or the usual one\n"
    "  --json      print JSON instead of text\n"
    "\n"
    "The exit status is 0 unless rcx cannot work on this machine, or COMMAND would not use it.\n";

/* `words` may be empty. */
static void examine_all(unsigned long ranks, char *const *words)
{
    static struct command command;
    if (words[0] != NULL) {
        examine_program(words, &command);
        ranks = ranks != 0 ? ranks : command.ranks != 0 ? command.ranks : 2;
    }
    if (ranks != 0) {
        findings_concern_a_job();
    }

    struct mailbox mailbox = mailbox_create(sizeof(struct trial));
    struct trial *trial = mailbox.contents;
    const bool has_ucx = examine_ucx();
    settings_collect(&trial->settings);

    static struct port_list ports;
    const bool loads = has_ucx && examine_module(&mailbox);
    if (loads) {
        examine_activation(&command, &trial->settings, loads_by_itself(&mailbox));
    }
    examine_adapters(&ports);
    examine_limits();
    examine_settings(&trial->settings, &ports);
    if (loads) {
        examine_loopback(&mailbox, &ports, ranks);
    }
    mailbox_destroy(&mailbox);
}

int main(int argc, char **argv)
{
    FILE *output = cli_start("rcx doctor");
    struct trial *trial = child_mailbox(argc, argv, sizeof(*trial));
    if (trial != NULL) {
        trial_run(trial);
        return EXIT_SUCCESS;
    }

    static const struct option options[] = {
        {"ranks", required_argument, NULL, 'r'},
        {"json", no_argument, NULL, 'j'},
        CLI_COMMON_OPTIONS,
    };
    bool as_json = false;
    unsigned long ranks = 0;
    for (int option; (option = cli_next_before_operands(argc, argv, options, usage)) != -1;) {
        if (option == 'r') {
            ranks = cli_number("--ranks", optarg, (struct range){1, INT_MAX});
        } else {
            as_json = true;
        }
    }

    if (optind < argc && strcmp(argv[optind - 1], "--") != 0) {
        cli_refuse("unexpected argument '%s'; put -- before a command", argv[optind]);
    }

    const bool has_command = optind < argc;
    examine_all(ranks, argv + optind);
    (as_json ? findings_print_json : findings_print)(output);
    cli_finish(output);
    const bool is_well =
        has_command ? findings_let_job_use_rcx() : findings_count(LEVEL_ERROR) == 0;
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
