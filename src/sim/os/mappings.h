/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds where the process has mapped the devices' files. */
#ifndef SIM_OS_MAPPINGS_H
#define SIM_OS_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct mapping {
    uintptr_t start;
    uintptr_t end;
    uint64_t offset;
    ino_t inode;
};

/* NULL on failure; fclose ends it. */
FILE *mappings_open(void);
bool mappings_next(FILE *mappings, struct mapping *mapping);

#endif
