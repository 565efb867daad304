/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes down how a program sets up its queues, so that two programs can be compared. */
#include "sim/uverbs/command_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOG_VARIABLE "MLX5SIM_COMMAND_LOG"
#define MOST_BYTES   512UL /* of a part */

static char *print_bytes(char *text, struct logged part)
{
    *text++ = ' ';
    for (size_t i = 0; i < MIN(part.size, MOST_BYTES); i++)
        text += sprintf(text, "%02x", ((const uint8_t *)part.bytes)[i]);
    return text;
}

/* By system calls, since the simulator stands in for the C library's and holds its lock here. */
void command_log(const char *interface, unsigned code, uint32_t object, struct logged request,
                 struct logged driver_request)
{
    const char *path = getenv(LOG_VARIABLE);
    char line[64 + 4 * MOST_BYTES];
    char *end = line;
    long fd;

    if (!path || !*path)
        return;
    end += sprintf(end, "%d %s 0x%x 0x%x", getpid(), interface, code, object);
    end = print_bytes(end, request);
    if (driver_request.size)
        end = print_bytes(end, driver_request);
    *end++ = '\n';
    fd = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || syscall(SYS_write, fd, line, end - line) != end - line)
        fprintf(stderr, "mlx5sim: " LOG_VARIABLE "=%s: %s\n", path, strerror(errno));
    if (fd >= 0)
        syscall(SYS_close, fd);
}
