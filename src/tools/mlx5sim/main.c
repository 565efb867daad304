/* SPDX-License-Identifier: BSD-3-Clause */
/* The mlx5sim command: its arguments and help. */
#include "sim/base/options.h"
#include "tools/common/launch.h"
#include "tools/mlx5sim/stats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_help(void)
{
    puts("Usage: mlx5sim run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
         "       mlx5sim --help | --version\n"
         "\n"
         "Runs COMMAND and its children with a simulated ConnectX adapter, mlx5_0, below the\n"
         "unmodified libibverbs and libmlx5. Commands with the same " FABRIC_VARIABLE
         " reach each\n"
         "other; other fabrics are isolated. The exit status is COMMAND's.\n"
         "\n"
         "  --stats                         end with the counters, summed over all processes");
    for (const struct option_spec *spec = option_specs; spec->name; spec++) {
        int width = printf(spec->implied ? "  --%s[=%s]" : "  --%s %s", spec->name, spec->argument);

        printf("%*s%s\n", width < 34 ? 34 - width : 1, "", spec->help);
    }
}

static int usage_error(const char *problem, const char *word)
{
    fprintf(stderr, "mlx5sim: %s%s\nTry 'mlx5sim --help'.\n", problem, word);
    return LAUNCH_USAGE;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool takes_next_word(const char *name)
{
    const struct option_spec *spec = option_specs;

    while (spec->name && strcmp(spec->name, name) != 0)
        spec++;
    return spec->name && !spec->implied;
}

/* Adds to the options of any `mlx5sim run` further out. Spaces part options, so none is kept. */
static bool export_option(const char *name, const char *value)
{
    const char *earlier = getenv(OPTIONS_VARIABLE);
    size_t kept = earlier ? strlen(earlier) + 1 : 0;
    bool exported;
    char *all;

    if (asprintf(&all, "%s%s%s%s%s", earlier ? earlier : "", earlier ? " " : "", name,
                 value ? "=" : "", value ? value : "") < 0)
        return false;
    for (const char *letter = all + kept; *letter; letter++)
        if (*letter != ' ')
            all[kept++] = *letter;
    all[kept] = '\0';
    exported = setenv(OPTIONS_VARIABLE, all, 1) == 0;
    free(all);
    return exported;
}

static int run(char **words)
{
    struct option_error error;
    bool wants_stats = false;

    while (*words && **words == '-') {
        const char *word = *words++;

        if (strcmp(word, "--") == 0)
            break;
        if (asks_for_help(word)) {
            print_help();
            return EXIT_SUCCESS;
        }
        if (word[1] != '-')
            return usage_error("no such option: ", word);
        if (strcmp(word, "--stats") == 0) {
            wants_stats = true;
        } else {
            bool has_value = takes_next_word(word + 2) && *words && strcmp(*words, "--") != 0;

            if (!export_option(word + 2, has_value ? *words++ : NULL))
                return LAUNCH_FAILED;
        }
    }
    if (!options_load(&sim_options, &error))
        return usage_error(error.text, "");
    if (!*words)
        return usage_error("no command to run", "");
    if (!launch_preload("libmlx5sim.so"))
        return LAUNCH_FAILED;
    return wants_stats ? stats_run(words) : (int)launch_exec(words);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return usage_error("no subcommand", "");
    if (strcmp(argv[1], "run") == 0)
        return run(argv + 2);
    if (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0)
        print_help();
    else if (strcmp(argv[1], "--version") == 0)
        puts("mlx5sim " PACKAGE_VERSION);
    else
        return usage_error("no such subcommand: ", argv[1]);
    return EXIT_SUCCESS;
}
