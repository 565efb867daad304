/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the libraries of one copy of UCX, in a process that may hold several. */
#ifndef RCX_ABI_LIBRARY_H
#define RCX_ABI_LIBRARY_H

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>

#ifdef RCX_FOR_ANY_GLIBC
/*
 * These moved from libdl to libc in glibc 2.34, and took a new version there. Without a version
 * they bind to either; weakly, since a program that has neither can have no UCX.
 */
#define RCX_UNVERSIONED(name) __asm__(".weak " #name "\n.symver " #name ", " #name "@")
RCX_UNVERSIONED(dladdr);
RCX_UNVERSIONED(dlclose);
RCX_UNVERSIONED(dlerror);
RCX_UNVERSIONED(dlinfo);
RCX_UNVERSIONED(dlopen);
RCX_UNVERSIONED(dlsym);
#endif

/* A handle of dlopen. Lookups in it go on to the libraries that it needs. */
typedef struct rcx_library rcx_library_t;

typedef struct {
    char text[PATH_MAX];
} rcx_path_name_t;

#define RCX_SYMBOL(library, name) ((typeof(name) *)dlsym(library, #name))

/* NULL if the address is in none. The caller closes it, or so keeps it loaded. */
rcx_library_t *rcx_library_holding(const void *address);

/* As it was loaded; the second with links resolved. Empty if the address is in no file. */
rcx_path_name_t rcx_library_path(const void *address);
rcx_path_name_t rcx_library_folder(const void *address);

/* Whether a file is named as the library `stem` is: wheels make libuct.so.0 libuct-HASH.so.0. */
bool rcx_library_is_named(const char *path, const char *stem);

/* Empty if the folder has no such library. */
rcx_path_name_t rcx_library_find_in(const char *folder, const char *stem);

/* The loaded library of that name in which `symbol` is `address`, or NULL. */
rcx_library_t *rcx_library_that_sees(const char *stem, const char *symbol, const void *address);

/*
 * Where the library's own references are bound: in the program's global scope if it is a part of
 * that, as `anchor`, one of its functions, shows. There a program may hold its variables.
 */
rcx_library_t *rcx_library_scope(rcx_library_t *library, const char *anchor);

#endif
