/* SPDX-License-Identifier: BSD-3-Clause */
/* Searches the loaded objects, since a UCX that was opened with RTLD_LOCAL hides from dlsym. */
#include "uct/abi/loader/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *stem;
    char path[PATH_MAX];
} search_t;

static int match_stem(struct dl_phdr_info *object, size_t size, void *arg)
{
    search_t *search = arg;
    const char *name = basename(object->dlpi_name);
    size_t length = strlen(search->stem);

    (void)size;
    /* Python wheels rename libuct.so.0 to libuct-HASH.so.0. */
    if (strncmp(name, search->stem, length) != 0 || (name[length] != '.' && name[length] != '-'))
        return 0;
    snprintf(search->path, sizeof(search->path), "%s", object->dlpi_name);
    return 1;
}

void *rcx_library_symbol(const char *stem, const char *symbol)
{
    search_t search = {.stem = stem};

    if (dl_iterate_phdr(match_stem, &search) == 0)
        return NULL;

    /* The handle stays open: rcx lives in UCX's lists, so UCX must not be unloaded under it. */
    void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
    return library != NULL ? dlsym(library, symbol) : NULL;
}

void *rcx_library_open_beside(const void *address, const char *name)
{
    char folder[PATH_MAX];
    char path[2 * PATH_MAX];
    Dl_info library;

    if (dladdr(address, &library) == 0 || realpath(library.dli_fname, folder) == NULL)
        return NULL;
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return dlopen(path, RTLD_LAZY);
}

rcx_entry_point_t *rcx_library_entry_point(void *library)
{
    struct link_map *map;
    Dl_info info;

    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 || dladdr(map->l_ld, &info) == 0)
        return NULL;

    const ElfW(Ehdr) *header = info.dli_fbase;
    return header->e_entry != 0 ? (rcx_entry_point_t *)(map->l_addr + header->e_entry) : NULL;
}
