/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts a command with one of the project's libraries preloaded. */
#include "tools/common/launch.h"

#include "tools/common/installation.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    const char *file_name = basename(name);
    char *path = installation_find(name);
    if (path == NULL) {
        return false;
    }

    bool done = false;
    if (strchr(path, ':') != NULL) {
        warnx("cannot preload %s: the dynamic loader takes no path with a colon", path);
    } else if (strchr(path, ' ') != NULL) {
        /* A space ends an entry of LD_PRELOAD, but not one of the search path. */
        *strrchr(path, '/') = '\0';
        done = edit_list("LD_LIBRARY_PATH", ":", path, path) &&
               edit_list("LD_PRELOAD", ": ", file_name, file_name);
    } else {
        done = edit_list("LD_PRELOAD", ": ", path, file_name);
    }
    free(path);
    return done;
}

bool launch_drop_preload(const char *name)
{
    return edit_list("LD_PRELOAD", ": ", "", basename(name));
}

enum launch_status launch_exec(char *const argv[])
{
    execvp(argv[0], argv);
    const int cause = errno;
    warn("cannot run %s", argv[0]);
    return cause == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_NOT_EXECUTABLE;
}
