/* SPDX-License-Identifier: BSD-3-Clause */
/* Open MPI opens UCX as a component, so its ompi_info is asked where, and whether it may. */
#include "tools/rcx/doctor/program.h"

#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/doctor/settings.h"
#include "tools/rcx/support/child.h"
#include "tools/rcx/support/ucx.h"

#include <stdlib.h>
#include <string.h>

static char report[1 << 20];

/* What follows `key` at the start of a line of the report. */
static rcx_path_name_t reported(const char *key)
{
    rcx_path_name_t value = {""};
    for (const char *line = report; line != NULL; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, strlen(key)) == 0) {
            line += strlen(key);
            snprintf(value.text, sizeof(value.text), "%.*s", (int)strcspn(line, "\n"), line);
            break;
        }
    }
    return value;
}

/* It is in the `bin` of the library's installation, which may be two folders up; or the launcher's.
 */
static bool ask_ompi_info(const struct command *command)
{
    static const char *const places[] = {"../bin", "../../bin", "."};
    const bool has_mpi = command->needs.mpi.text[0] != '\0';
    const char *beside = has_mpi ? command->needs.mpi.text : command->launcher.text;
    for (size_t i = has_mpi ? 0 : 2; i < COUNT_OF(places); i++) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof(path), "%.*s%s/ompi_info", (int)(basename(beside) - beside), beside,
                 places[i]);
        if (command_find_program(path).text[0] != '\0') {
            return child_capture(
                (const char *[]){path, "--parsable", "--level", "9", "--all", NULL}, report,
                sizeof(report));
        }
    }
    return false;
}

static bool allows_ucx(const char *framework, rcx_path_name_t *value, rcx_path_name_t *source)
{
    char key[64];
    snprintf(key, sizeof(key), "mca:%s:base:param:%s:value:", framework, framework);
    *value = reported(key);
    snprintf(key, sizeof(key), "mca:%s:base:param:%s:source:", framework, framework);
    *source = reported(key);
    return value->text[0] == '\0' || list_allows(value->text, "ucx");
}

static void examine_open_mpi(struct command *command)
{
    const struct topic topic = {"mpi", NULL};
    const rcx_path_name_t version = reported("ompi:version:full:");
    rcx_path_name_t value, source;
    if (reported("mca:pml:ucx:version:").text[0] == '\0') {
        found_obstacle(topic, "Use an Open MPI that was built with --with-ucx.",
                       "Open MPI %s has no UCX component that loads", version.text);
    } else if (!allows_ucx("pml", &value, &source)) {
        found_obstacle(topic, "Give mpirun '--mca pml ucx', or set OMPI_MCA_pml=ucx.",
                       "Open MPI %s has UCX switched off: pml is '%s', from %s", version.text,
                       value.text, source.text);
    } else {
        found_ok(topic, "Open MPI %s sends its messages through UCX", version.text);
    }
    if (!allows_ucx("osc", &value, &source)) {
        found(LEVEL_NOTE, (struct topic){"mpi", "one-sided"},
              "If the program has MPI windows, give mpirun '--mca osc ucx'.",
              "puts and gets do not go through UCX: osc is '%s', from %s", value.text, source.text);
    }

    char component[PATH_MAX + 32];
    snprintf(component, sizeof(component), "%s/mca_pml_ucx.so", reported("path:pkglibdir:").text);
    if (command->needs.ucx.text[0] == '\0') {
        command->needs.ucx = needs_of(component).ucx;
    }
    snprintf(component, sizeof(component), "%s/libmpi.so", reported("path:libdir:").text);
    if (command->needs.ucx.text[0] == '\0') {
        command->needs.ucx = needs_of(component).ucx;
    }
}

/* False if it names nothing that could run. */
static bool examine_start(char *const *words)
{
    while (words[1] != NULL && strchr(words[0], '=') != NULL) {
        words++;
    }
    if (command_find_program(words[0]).text[0] != '\0') {
        return true;
    }
    found_obstacle((struct topic){"program", NULL}, "Check its name, and PATH.",
                   "there is no program '%s'", words[0]);
    return false;
}

void examine_program(char *const *words, struct command *command)
{
    const struct topic topic = {"program", NULL};
    const struct needs *needs = &command->needs;
    const bool is_ucx_named = getenv(UCX_VARIABLE) != NULL;
    command_read(words, command);
    if (!examine_start(words)) {
        return;
    }
    if (needs->missing[0] != '\0') {
        found_obstacle(topic, "Load the environment that the job runs in, or set LD_LIBRARY_PATH.",
                       "%s needs %s, which is not found", command->program, needs->missing);
        return;
    }
    if (needs->mpi.text[0] != '\0') {
        found_ok((struct topic){"program", "mpi"}, "%s loads %s", command->program,
                 needs->mpi.text);
    }

    const bool uses_mpi = needs->mpi.text[0] != '\0' ||
                          (command->program == NULL && command->launcher.text[0] != '\0');
    const bool is_open_mpi = uses_mpi && ask_ompi_info(command);
    if (is_open_mpi) {
        examine_open_mpi(command);
    }
    if (needs->ucx.text[0] != '\0') {
        found_ok(topic, "it loads the UCX of %s", needs->ucx.text);
        setenv(UCX_VARIABLE, needs->ucx.text, 0);
    } else if (is_ucx_named) {
        found_ok(topic, "it is not linked with UCX, and is taken to load the one that is named");
    } else if (!is_open_mpi) {
        found_obstacle(
            topic,
            "If it opens a UCX as it runs, as Python does, name that one with --ucx. For a "
            "script, give the command that it runs.",
            "%s is linked with UCX",
            uses_mpi && command->program != NULL ? "neither the program nor its MPI"
                                                 : "no program in this command");
    }
}
