/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes down how a program sets up its queues, so that two programs can be compared. */
#ifndef SIM_UVERBS_COMMAND_LOG_H
#define SIM_UVERBS_COMMAND_LOG_H

#include <stddef.h>
#include <stdint.h>

struct logged {
    const void *bytes;
    size_t size;
};

/* Appends a line to the file that MLX5SIM_COMMAND_LOG names, if it is set. */
void command_log(const char *interface, unsigned code, uint32_t object, struct logged request,
                 struct logged driver_request);

#endif
