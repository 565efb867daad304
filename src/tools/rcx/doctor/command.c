/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the words of a command, and has the dynamic loader list what each program needs. */
#include "tools/rcx/doctor/command.h"

#include "tools/rcx/support/child.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_one_of(const char *word, const char *const *names)
{
    while (*names != NULL && strcmp(word, *names) != 0) {
        names++;
    }
    return *names != NULL;
}

static bool is_program(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

rcx_path_name_t command_find_program(const char *name)
{
    rcx_path_name_t path = {""};
    if (strchr(name, '/') != NULL) {
        snprintf(path.text, sizeof(path.text), "%s", is_program(name) ? name : "");
        return path;
    }
    for (const char *rest = getenv("PATH") ?: ""; *rest != '\0'; rest += strspn(rest, ":")) {
        const int length = (int)strcspn(rest, ":");
        snprintf(path.text, sizeof(path.text), "%.*s/%s", length, rest, name);
        if (is_program(path.text)) {
            return path;
        }
        rest += length;
    }
    return (rcx_path_name_t){""};
}

static bool is_elf(const char *path)
{
    char start[4] = "";
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return false;
    }
    const bool matches =
        fread(start, sizeof(start), 1, file) == 1 && memcmp(start, "\177ELF", 4) == 0;
    fclose(file);
    return matches;
}

/* A line is like "\tlibucp.so.0 => /usr/lib/libucp.so.0 (0x7f0000000000)". */
static void read_need(char *line, struct needs *needs)
{
    static const char arrow[] = " => ";
    char *path = strstr(line, arrow);
    if (path == NULL) {
        return;
    }
    *path = '\0';
    path += strlen(arrow);

    const char *name = line + strspn(line, "\t ");
    const char *address = strrchr(path, '(');
    if (address == NULL) {
        snprintf(needs->missing, sizeof(needs->missing), "%s", name);
        return;
    }
    const bool is_mpi =
        rcx_library_is_named(name, "libmpi") || rcx_library_is_named(name, "libmpich");
    if (is_mpi || rcx_library_is_named(name, "libuct") || rcx_library_is_named(name, "libucp")) {
        snprintf(is_mpi ? needs->mpi.text : needs->ucx.text, PATH_MAX, "%.*s",
                 (int)(address - path - 1), path);
    }
}

/* Our own dynamic loader does it, so that no code of the file runs. */
struct needs needs_of(const char *path)
{
    static char listing[1 << 16];
    const rcx_path_name_t loader = rcx_library_path((const void *)getauxval(AT_BASE));
    struct needs needs = {0};
    char resolved[PATH_MAX];
    if (realpath(path, resolved) == NULL || !is_elf(resolved)) {
        return needs;
    }

    setenv("LD_TRACE_LOADED_OBJECTS", "1", 1);
    child_capture((const char *[]){loader.text, resolved, NULL}, listing, sizeof(listing));
    unsetenv("LD_TRACE_LOADED_OBJECTS");
    for (char *rest = listing, *line; (line = strsep(&rest, "\n")) != NULL;) {
        read_need(line, &needs);
    }
    return needs;
}

static bool is_assignment(const char *word)
{
    const size_t length =
        strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return length > 0 && word[length] == '=';
}

/* Returns how many words it has used. */
static size_t read_option(char *const *words, struct command *command)
{
    static const char *const counts[] = {"-n", "-np", "--n", "--np", "-c", "--ntasks", NULL};
    static const char *const parameters[] = {"-mca", "--mca", "-gmca", "--gmca", NULL};
    static const char tasks[] = "--ntasks=";
    const bool is_launchers = command->launcher.text[0] != '\0';
    const bool counts_cores = strcmp(words[0], "-c") == 0 && strstr(command->launcher.text, "srun");
    if (is_assignment(words[0])) {
        putenv(words[0]);
    } else if (is_launchers && strncmp(words[0], tasks, strlen(tasks)) == 0) {
        command->ranks += strtoul(words[0] + strlen(tasks), NULL, 10);
    } else if (is_launchers && words[1] != NULL && is_one_of(words[0], counts) && !counts_cores) {
        command->ranks += strtoul(words[1], NULL, 10);
        return 2;
    } else if (is_one_of(words[0], parameters) && words[1] != NULL && words[2] != NULL) {
        char name[256];
        snprintf(name, sizeof(name), "OMPI_MCA_%s", words[1]);
        setenv(name, words[2], 1);
        return 3;
    } else if (strcmp(basename(words[0]), "rcx") == 0 && words[1] != NULL &&
               strcmp(words[1], "run") == 0) {
        command->has_rcx_run = true;
        command->rcx_run_is_outside = false;
        return 2;
    } else {
        return words[0][0] == '-';
    }
    return 1;
}

static bool is_launcher(const char *word)
{
    static const char *const names[] = {"mpirun", "mpiexec", "orterun", "prterun",
                                        "oshrun", "srun",    NULL};
    char stem[16];
    snprintf(stem, sizeof(stem), "%.*s", (int)strcspn(basename(word), "."), basename(word));
    return is_one_of(stem, names);
}

/* The value of an option may be the name of a program too, but hardly of one that needs MPI. */
void command_read(char *const *words, struct command *command)
{
    *command = (struct command){.is_given = true};
    for (size_t used; *words != NULL; words += used != 0 ? used : 1) {
        /* What follows the program is its own, up to the colon before another. */
        if (command->program != NULL) {
            const bool starts_another = strcmp(words[0], ":") == 0 && words[1] != NULL;
            used = 1 + (starts_another ? read_option(words + 1, command) : 0);
        } else if ((used = read_option(words, command)) != 0) {
            continue;
        } else if (is_launcher(*words)) {
            command->launcher = command_find_program(*words);
            command->rcx_run_is_outside = command->has_rcx_run;
        } else {
            const struct needs needs = needs_of(command_find_program(*words).text);
            if (needs.mpi.text[0] != '\0' || needs.ucx.text[0] != '\0' ||
                needs.missing[0] != '\0') {
                command->program = *words;
                command->needs = needs;
            }
        }
    }
}
