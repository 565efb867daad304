/* SPDX-License-Identifier: BSD-3-Clause */
/* /dev/infiniband/rdma_cm: the system calls on the connection manager's device. */
#include "sim/cm/device.h"

#include "sim/cm/agent.h"
#include "sim/cm/commands.h"
#include "sim/cm/connection.h"
#include "sim/nic/engine.h"

#include <errno.h>
#include <pthread.h>

/* Programs cancel the thread that reads their events, which must not happen under the lock. */
static int enter(void)
{
    int cancellation;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    engine_lock();
    return cancellation;
}

static void leave(int cancellation, struct agent *dismissed)
{
    engine_unlock();
    agent_join(dismissed);
    pthread_setcancelstate(cancellation, NULL);
}

int cm_open(int flags)
{
    const int cancellation = enter();
    const struct cm_file *file = file_new(flags);
    const int fd = file ? file->reader : -1;
    const int error = errno;

    leave(cancellation, NULL);
    errno = error;
    return fd;
}

bool cm_is_open(int fd)
{
    const int cancellation = enter();
    const bool found = file_find(fd) != NULL;

    leave(cancellation, NULL);
    return found;
}

static int try_command(int fd, const void *buffer, size_t size)
{
    const int cancellation = enter();
    struct cm_file *file = file_find(fd);
    int error = -1;

    /* Linux too takes no command from a process that has inherited the file. */
    if (file)
        error = file->writer < 0 ? EACCES : cm_run_command(file, buffer, size);
    leave(cancellation, NULL);
    return error;
}

int cm_write(int fd, const void *buffer, size_t size)
{
    int error;
    char token;

    /* This wait honours O_NONBLOCK, SA_RESTART and cancellation, just as the kernel's does. */
    while ((error = try_command(fd, buffer, size)) == CM_MUST_WAIT)
        if (recv(fd, &token, sizeof(token), MSG_PEEK) < 0)
            return errno;
    return error;
}

bool cm_closing(int fd)
{
    const int cancellation = enter();
    struct cm_file *file = file_find(fd);
    const bool found = file != NULL;
    struct agent *dismissed = NULL;

    for (uint32_t handle = 0; found && handle < cm_ids.size; handle++) {
        struct cm_id *id = table_find(&cm_ids, handle);

        if (id && id->file == file)
            connection_destroy(id);
    }
    if (found)
        file_free(file);
    if (found && !files_are_open()) {
        table_free(&cm_ids);
        dismissed = agent_dismiss();
    }
    leave(cancellation, dismissed);
    return found;
}

void cm_inherit(void)
{
    for (uint32_t handle = 0; handle < cm_ids.size; handle++)
        if (table_find(&cm_ids, handle))
            id_free(table_find(&cm_ids, handle));
    files_inherit();
    agent_forget();
}
