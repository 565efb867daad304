/* SPDX-License-Identifier: BSD-3-Clause */
/* What --version prints. */
#ifndef TOOLS_RCX_VERSION_H
#define TOOLS_RCX_VERSION_H

#include "uct/abi/release.h"

#include <stdio.h>
#include <uct/api/version.h>

/* The first line names the UCX whose headers the build took. */
static inline void version_print(FILE *stream)
{
    fprintf(stream, "%s (for UCX 1.%d)\nThis build serves every UCX from " RCX_UCX_RANGE ".\n",
            PACKAGE_STRING, UCT_VERNO_MINOR);
}

#endif
