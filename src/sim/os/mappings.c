/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds where the process has mapped the devices' files. */
/* The kernel is asked because UCX patches mmap, which is therefore best left alone. */
#include "sim/os/mappings.h"

#include "sim/uverbs/context.h"

#include <stdlib.h>
#include <string.h>

FILE *mappings_open(void)
{
    return fopen("/proc/self/maps", "re");
}

bool mappings_next(FILE *mappings, struct mapping *mapping)
{
    char line[256];
    char *at;

    while (fgets(line, sizeof(line), mappings)) {
        if (!strstr(line, " /memfd:" DEVICE_FILE_NAME))
            continue;
        /* START-END RIGHTS OFFSET DEVICE INODE NAME */
        mapping->start = strtoull(line, &at, 16);
        mapping->end = strtoull(at + 1, &at, 16);
        mapping->offset = strtoull(strchr(at + 1, ' '), &at, 16);
        mapping->inode = strtoull(strchr(at + 1, ' '), NULL, 10);
        return true;
    }
    return false;
}
