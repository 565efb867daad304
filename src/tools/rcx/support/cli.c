/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands share in reading their arguments and writing their output. */
#include "tools/rcx/support/cli.h"

#include "tools/common/launch.h"
#include "tools/rcx/support/ucx.h"
#include "tools/rcx/version.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *results;

FILE *cli_start(const char *command_name)
{
    program_invocation_short_name = (char *)command_name;
    results = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    if (results == NULL) {
        fail("cannot use standard output: %s", strerror(errno));
    }
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return results;
}

void cli_finish(FILE *output)
{
    if (ferror(output) || fclose(output) != 0) {
        fail("cannot write the results: %s", strerror(errno));
    }
}

void cli_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "; see '%s --help'\n", program_invocation_short_name);
    va_end(arguments);
    exit(LAUNCH_USAGE);
}

int cli_next_before_operands(int argc, char **argv, const struct option *options, const char *usage)
{
    const char *argument = argv[optind];
    int option;
    while ((option = getopt_long(argc, argv, "+:hV", options, NULL)) == CLI_UCX) {
        setenv(UCX_VARIABLE, optarg, 1);
        argument = argv[optind];
    }
    switch (option) {
    case 'h':
        fputs(usage, results);
        exit(EXIT_SUCCESS);
    case 'V':
        version_print(results);
        exit(EXIT_SUCCESS);
    case ':':
        cli_refuse("%s needs a value", argument);
    case '?':
        cli_refuse("unknown option '%s'", argument);
    default:
        return option;
    }
}

int cli_next_option(int argc, char **argv, const struct option *options, const char *usage)
{
    const int option = cli_next_before_operands(argc, argv, options, usage);
    if (option == -1 && optind < argc) {
        cli_refuse("unexpected argument '%s'", argv[optind]);
    }
    return option;
}

unsigned long cli_number(const char *what, const char *text, struct range range)
{
    char *end;
    const unsigned long digits = strtoul(text, &end, 10);
    const int unit = toupper((unsigned char)*end);
    const unsigned shift = unit == 'K' ? 10 : unit == 'M' ? 20 : 0;
    if (!isdigit((unsigned char)*text) || end[shift > 0] != '\0' || digits > range.most >> shift ||
        digits << shift < range.least) {
        cli_refuse("%s must be a number from %lu to %lu, not '%s'", what, range.least, range.most,
                   text);
    }
    return digits << shift;
}

static __attribute__((noreturn)) void refuse_choice(const char *option, const char *name,
                                                    const char *(*name_at)(size_t index))
{
    char names[1024] = "";
    for (size_t i = 0; name_at(i) != NULL; i++) {
        const size_t used = strlen(names);
        const char *separator = name_at(i + 1) != NULL ? ", " : " and ";
        snprintf(names + used, sizeof(names) - used, "%s%s", i > 0 ? separator : "", name_at(i));
    }
    cli_refuse("%s takes %s, not '%.*s'", option, names, (int)strcspn(name, ","), name);
}

uint64_t cli_choices(const char *option, const char *list, const char *(*name_at)(size_t index))
{
    uint64_t chosen = 0;
    do {
        const size_t length = strcspn(list, ",");
        size_t index = 0;
        while (name_at(index) != NULL &&
               (strlen(name_at(index)) != length || strncmp(list, name_at(index), length) != 0)) {
            index++;
        }
        if (name_at(index) == NULL) {
            refuse_choice(option, list, name_at);
        }
        chosen |= UINT64_C(1) << index;
        list += length;
    } while (*list++ != '\0');
    return chosen;
}
