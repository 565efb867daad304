/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts a command with one of the project's libraries preloaded. */
#include "tools/common/launch.h"

#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Steps over slashes to the next name in a path, and gives its length. */
static size_t next_name(const char **path)
{
    *path += strspn(*path, "/");
    return strcspn(*path, "/");
}

/* Writes the way from one absolute folder to another, so that an installation can be moved. */
static void relative_path(const char *from, const char *to, char path[PATH_MAX])
{
    size_t length;
    while ((length = next_name(&from)) == next_name(&to) && length > 0 &&
           strncmp(from, to, length) == 0) {
        from += length;
        to += length;
    }

    size_t used = 0;
    for (; (length = next_name(&from)) > 0 && used < PATH_MAX / 2; from += length) {
        used += (size_t)snprintf(path + used, PATH_MAX - used, "../");
    }
    snprintf(path + used, PATH_MAX - used, "%s", to);
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* Resolves the folder alone: the file's own name may be a link that must keep its name. */
static char *find_in(const char *base, const char *relative, const char *name)
{
    const char *file_name = last_name(name);
    char joined[PATH_MAX];
    char folder[PATH_MAX];
    char *path;
    if (snprintf(joined, sizeof(joined), "%s/%s/%.*s", base, relative, (int)(file_name - name),
                 name) >= (int)sizeof(joined) ||
        realpath(joined, folder) == NULL || asprintf(&path, "%s/%s", folder, file_name) < 0) {
        return NULL;
    }
    if (access(path, R_OK) != 0) {
        free(path);
        return NULL;
    }
    return path;
}

char *launch_find(const char *name)
{
    char executable[PATH_MAX];
    if (realpath("/proc/self/exe", executable) == NULL) {
        warn("cannot find %s: /proc/self/exe", name);
        return NULL;
    }
    const char *base = dirname(executable);

    char configured[PATH_MAX];
    relative_path(LAUNCH_BINDIR, LAUNCH_PKGLIBDIR, configured);
    const char *const places[] = {configured, "../lib/rcx", "."};
    for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
        char *path = find_in(base, places[i], name);
        if (path != NULL) {
            return path;
        }
    }
    warnx("cannot find %s: the installation that holds %s is not complete", last_name(name), base);
    return NULL;
}

/* Drops from a list in the environment the entries that end in `replaced`, and appends one. */
static bool edit_list(const char *variable, const char *separators, const char *entry,
                      const char *replaced)
{
    char *value = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&value, &size);
    if (stream == NULL) {
        warn("cannot set %s", variable);
        return false;
    }

    const size_t tail = strlen(replaced);
    for (const char *old = getenv(variable); old != NULL && *old != '\0';) {
        const size_t length = strcspn(old, separators);
        const bool drop = length >= tail && strncmp(old + length - tail, replaced, tail) == 0 &&
                          (length == tail || old[length - tail - 1] == '/');
        if (length > 0 && !drop) {
            fprintf(stream, "%.*s:", (int)length, old);
        }
        old += length + strspn(old + length, separators);
    }
    fputs(entry, stream);

    bool done = fclose(stream) == 0;
    if (done && size > 0 && value[size - 1] == ':') {
        value[size - 1] = '\0';
    }
    done = done && setenv(variable, value, 1) == 0;
    if (!done) {
        warn("cannot set %s", variable);
    }
    free(value);
    return done;
}

bool launch_preload(const char *name)
{
    const char *file_name = last_name(name);
    char *path = launch_find(name);
    if (path == NULL) {
        return false;
    }

    bool done = false;
    if (strchr(path, ':') != NULL) {
        warnx("cannot preload %s: the dynamic loader takes no path with a colon", path);
    } else if (strchr(path, ' ') != NULL) {
        /* A space ends an entry of LD_PRELOAD, but not one of the search path. */
        const char *folder = dirname(path);
        done = edit_list("LD_LIBRARY_PATH", ":", folder, folder) &&
               edit_list("LD_PRELOAD", ": ", file_name, file_name);
    } else {
        done = edit_list("LD_PRELOAD", ": ", path, file_name);
    }
    free(path);
    return done;
}

bool launch_drop_preload(const char *name)
{
    return edit_list("LD_PRELOAD", ": ", "", last_name(name));
}

enum launch_status launch_exec(char *const argv[])
{
    execvp(argv[0], argv);
    const int cause = errno;
    warn("cannot run %s", argv[0]);
    return cause == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_NOT_EXECUTABLE;
}
