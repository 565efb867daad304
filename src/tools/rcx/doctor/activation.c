/* SPDX-License-Identifier: BSD-3-Clause */
/* Explains why a way into the process that the user has chosen does not work. */
#include "tools/rcx/doctor/activation.h"

#include "tools/rcx/doctor/findings.h"
#include "tools/rcx/doctor/settings.h"
#include "uct/abi/mode.h"
#include "uct/abi/release.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PLUGINS_SINCE_MINOR = 22,
};

static const struct topic topic = {"activation", NULL};

static const struct setting *find_setting(const struct setting_list *list, const char *name)
{
    for (unsigned i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) == 0 && list->items[i].value[0] != '\0') {
            return &list->items[i];
        }
    }
    return NULL;
}

static void explain_plugin_path(const struct setting *path)
{
    static const char remedy[] =
        "Set it to the folder lib/ucx of rcx's installation, or use 'rcx run'.";
    struct setting copy = *path;
    if (rcx_release.minor < PLUGINS_SINCE_MINOR) {
        found_obstacle(topic, "Use 'rcx run', or LD_PRELOAD.",
                       "UCX_PLUGIN_PATH is set, but UCX reads it only from 1.22 on");
        return;
    }
    for (char *rest = copy.value, *folder; (folder = strsep(&rest, ":")) != NULL;) {
        if (rcx_library_find_in(folder, "libuct_rcx").text[0] != '\0') {
            found_obstacle(topic, "UCX_LOG_LEVEL=debug shows why.",
                           "UCX does not load rcx from UCX_PLUGIN_PATH, though %s holds it",
                           folder);
            return;
        }
    }
    found_obstacle(topic, remedy, "UCX_PLUGIN_PATH is '%s', from %s, which %s", path->value,
                   path->source,
                   strchr(path->value, ',') != NULL ? "UCX parts by colons, not by commas"
                   : access(path->value, F_OK) != 0 ? "does not exist"
                                                    : "holds no module of rcx");
}

static void explain_absence(const struct command *command, const struct setting_list *settings)
{
    const struct setting *modules = find_setting(settings, "UCX_MODULES");
    const struct setting *plugin_path = find_setting(settings, "UCX_PLUGIN_PATH");
    const char *preloads = getenv("LD_PRELOAD") ?: "";
    if (strstr(preloads, "rcx.so") != NULL) {
        found_obstacle(topic, "Name lib/ucx/libuct_rcx.so.0 of rcx's installation there.",
                       "LD_PRELOAD is '%s', but that does not load rcx", preloads);
    } else if (modules != NULL && !list_allows(modules->value, "rcx")) {
        found_obstacle(topic, "Let it include rcx, or use 'rcx run'.",
                       "UCX_MODULES is '%s', from %s, so UCX does not load rcx as a module",
                       modules->value, modules->source);
    } else if (plugin_path != NULL) {
        explain_plugin_path(plugin_path);
    } else if (command->is_given) {
        found_obstacle(topic,
                       "Put 'rcx run --' just before the program, or load rcx's module file.",
                       "nothing gives the program rcx: neither 'rcx run' nor the environment");
    } else {
        found_ok(topic, "a program gets rcx when 'rcx run' starts it, and not otherwise");
    }
}

void examine_activation(const struct command *command, const struct setting_list *settings,
                        bool loads_by_itself)
{
    if (rcx_mode() == RCX_MODE_UNKNOWN) {
        found(LEVEL_WARNING, (struct topic){"setting", "RCX_MODE"}, "Use on, off or require.",
              "is '%s', which counts as on", getenv("RCX_MODE"));
    }
    if (rcx_mode() == RCX_MODE_OFF) {
        found_obstacle(topic, "Unset it.", "RCX_MODE is '%s', so rcx does nothing",
                       getenv("RCX_MODE"));
    } else if (loads_by_itself) {
        found_ok(topic, "every program that is started from here gets rcx");
    } else if (command->rcx_run_is_outside && strstr(command->launcher.text, "srun") == NULL) {
        found(LEVEL_NOTE, topic, "For other nodes, put 'rcx run --' just before the program.",
              "'rcx run' stands before the launcher, so only the ranks on this node get rcx");
    } else if (command->has_rcx_run) {
        found_ok(topic, "'rcx run' gives the program rcx");
    } else {
        explain_absence(command, settings);
    }
}
