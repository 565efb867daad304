/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the project's files from where the running executable lies. */
#include "tools/common/installation.h"

#include <err.h>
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

/* Resolves the folder alone: the file's own name may be a link that must keep its name. */
static char *find_in(const char *base, const char *relative, const char *name)
{
    const char *file_name = basename(name);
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

char *installation_find(const char *name)
{
    char executable[PATH_MAX];
    if (realpath("/proc/self/exe", executable) == NULL) {
        warn("cannot find %s: /proc/self/exe", name);
        return NULL;
    }
    *strrchr(executable, '/') = '\0';
    const char *base = executable;

    char configured[PATH_MAX];
    relative_path(INSTALLATION_BINDIR, INSTALLATION_PKGLIBDIR, configured);
    const char *const places[] = {configured, "../lib/rcx", "."};
    for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
        char *path = find_in(base, places[i], name);
        if (path != NULL) {
            return path;
        }
    }
    warnx("cannot find %s: the installation that holds %s is not complete", basename(name), base);
    return NULL;
}
