/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the UCX libraries of the running process without linking with them. */
#ifndef RCX_ABI_LOADER_LIBRARIES_H
#define RCX_ABI_LOADER_LIBRARIES_H

/* Looks in the loaded library whose file name starts with `stem`. NULL if there is none. */
void *rcx_library_symbol(const char *stem, const char *symbol);

/* Opens `name`, a path relative to the folder of the library that holds `address`. */
void *rcx_library_open_beside(const void *address, const char *name);

typedef void rcx_entry_point_t(void);

/* What the ELF header of an open library names as its entry point, or NULL. */
rcx_entry_point_t *rcx_library_entry_point(void *library);

#endif
