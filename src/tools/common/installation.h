/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the project's files from where the running executable lies. */
#ifndef TOOLS_COMMON_INSTALLATION_H
#define TOOLS_COMMON_INSTALLATION_H

/*
 * Finds a file, named relative to LIBDIR/rcx, for an executable in BINDIR or in that folder itself.
 * Returns an absolute path for the caller to free, or prints why not and returns NULL.
 */
char *installation_find(const char *name);

#endif
