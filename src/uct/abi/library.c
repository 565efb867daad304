/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the dynamic loader, and makes no library global. */
#include "uct/abi/library.h"

#include <dirent.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rcx_path_name_t rcx_library_path(const void *address)
{
    rcx_path_name_t path = {""};
    Dl_info object;

    if (dladdr(address, &object) != 0)
        snprintf(path.text, sizeof(path.text), "%s", object.dli_fname);
    return path;
}

rcx_path_name_t rcx_library_folder(const void *address)
{
    rcx_path_name_t folder;

    if (realpath(rcx_library_path(address).text, folder.text) == NULL)
        return (rcx_path_name_t){""};
    *strrchr(folder.text, '/') = '\0';
    return folder;
}

rcx_library_t *rcx_library_holding(const void *address)
{
    rcx_path_name_t path = rcx_library_path(address);

    return path.text[0] != '\0' ? dlopen(path.text, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

bool rcx_library_is_named(const char *path, const char *stem)
{
    const char *name = basename(path);
    size_t length = strlen(stem);

    return strncmp(name, stem, length) == 0 && (name[length] == '.' || name[length] == '-') &&
           strstr(name, ".so") != NULL;
}

/* UCX takes the ending of its modules from the name of libucs, so that must be the usual one. */
static int rank_of(const char *name)
{
    const char *ending = strstr(name, ".so");

    return strcmp(ending, ".so.0") == 0 ? 3 : strcmp(ending, ".so.0.0.0") == 0 ? 2 : 1;
}

rcx_path_name_t rcx_library_find_in(const char *folder, const char *stem)
{
    rcx_path_name_t path = {""};
    DIR *listing = opendir(folder);
    int best = 0;

    if (listing == NULL)
        return path;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (rcx_library_is_named(entry->d_name, stem) && rank_of(entry->d_name) > best) {
            best = rank_of(entry->d_name);
            snprintf(path.text, sizeof(path.text), "%s/%s", folder, entry->d_name);
        }
    }
    closedir(listing);
    return path;
}

typedef struct {
    const char *stem;
    unsigned to_skip;
    rcx_path_name_t path;
} search_t;

static int match_name(struct dl_phdr_info *object, size_t size, void *arg)
{
    search_t *search = arg;

    (void)size;
    if (!rcx_library_is_named(object->dlpi_name, search->stem) || search->to_skip-- != 0)
        return 0;
    snprintf(search->path.text, sizeof(search->path.text), "%s", object->dlpi_name);
    return 1;
}

/* Each takes a walk of its own, since dlopen inside one could deadlock. */
rcx_library_t *rcx_library_that_sees(const char *stem, const char *symbol, const void *address)
{
    for (unsigned tried = 0;; tried++) {
        search_t search = {.stem = stem, .to_skip = tried};

        if (dl_iterate_phdr(match_name, &search) == 0)
            return NULL;

        rcx_library_t *library = dlopen(search.path.text, RTLD_LAZY | RTLD_NOLOAD);
        if (library == NULL)
            continue;
        if (dlsym(library, symbol) == address)
            return library;
        dlclose(library);
    }
}

rcx_library_t *rcx_library_scope(rcx_library_t *library, const char *anchor)
{
    rcx_library_t *global = dlopen(NULL, RTLD_LAZY);

    return dlsym(global, anchor) == dlsym(library, anchor) ? global : library;
}
