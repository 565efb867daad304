/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx doctor: runs each examination in turn, and prints what was found. */
#include "tools/rcx/doctor/adapters.h"
#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/doctor/limits.h"
#include "tools/rcx/doctor/settings.h"
#include "tools/rcx/doctor/software.h"
#include "tools/rcx/doctor/trial.h"
#include "tools/rcx/support/child.h"
#include "tools/rcx/support/cli.h"

#include <stdlib.h>

static const char usage[] =
    "Usage: rcx doctor [--ranks N] [--json]\n"
    "Checks UCX, the adapters, the limits and the settings, and makes a loopback transfer\n"
    "over rcx on each active port. Each finding comes with its remedy.\n"
    "\n"
    "  --ranks N  also ask UCP which transport would carry a job of N ranks\n"
    "  --json     print JSON instead of text\n"
    "\n"
    "The exit status is 0 unless rcx cannot work on this machine.\n";

static void examine_all(unsigned long ranks)
{
    struct mailbox mailbox = mailbox_create(sizeof(struct trial));
    struct trial *trial = mailbox.contents;
    settings_collect(&trial->settings);

    static struct port_list ports;
    const bool loads = examine_ucx() && examine_module(&mailbox);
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
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    bool as_json = false;
    unsigned long ranks = 0;
    for (int option; (option = cli_next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'r') {
            ranks = cli_number("--ranks", optarg, (struct range){1, INT_MAX});
        } else {
            as_json = true;
        }
    }

    examine_all(ranks);
    (as_json ? findings_print_json : findings_print)(output);
    cli_finish(output);
    return findings_count(LEVEL_ERROR) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
