/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies the kernel's file, and adds to one line of it. */
#include "sim/os/process_status.h"

#include "sim/base/counters.h"
#include "sim/os/interpose.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STATUS_PATH  "/proc/self/status"
#define PINNED_LABEL "VmPin:"

bool process_status_covers(const char *path)
{
    return path && counter_read(COUNTER_pinned_bytes) && strcmp(path, STATUS_PATH) == 0;
}

int process_status_open(int flags)
{
    const size_t label = strlen(PINNED_LABEL);
    FILE *original = NEXT(fopen)(STATUS_PATH, "re");
    char line[256];
    int copy;

    if (!original)
        return -1;
    copy = memfd_create("mlx5sim-status", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    while (copy >= 0 && fgets(line, sizeof(line), original)) {
        if (strncmp(line, PINNED_LABEL, label) == 0)
            dprintf(copy, PINNED_LABEL "\t%8lu kB\n",
                    strtoul(line + label, NULL, 10) + counter_read(COUNTER_pinned_bytes) / 1024);
        else
            dprintf(copy, "%s", line);
    }
    fclose(original);
    if (copy >= 0)
        lseek(copy, 0, SEEK_SET);
    return copy;
}
