/* SPDX-License-Identifier: BSD-3-Clause */
/* An open rdma_cm device, which librdmacm calls an event channel, and its queue of events. */
#include "sim/cm/file.h"

#include "sim/uverbs/descriptor.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct cm_queued_event {
    TAILQ_ENTRY(cm_queued_event) next;
    struct cm_id *id;
    struct rdma_ucm_event_resp content;
};

static LIST_HEAD(, cm_file) files;

struct cm_file *file_new(int flags)
{
    struct cm_file *file = calloc(1, sizeof(*file));
    int fds[2];

    /* Unlike a stream, this type raises no SIGPIPE, and a reader sleeps on past a close. */
    if (!file || socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, fds) != 0) {
        free(file);
        return NULL;
    }
    shutdown(fds[0], SHUT_WR);
    fcntl(fds[0], F_SETFL, flags & O_NONBLOCK);
    fcntl(fds[0], F_SETFD, flags & O_CLOEXEC ? FD_CLOEXEC : 0);
    *file = (struct cm_file){.reader = fds[0], .writer = fds[1], .inode = descriptor_inode(fds[0])};
    TAILQ_INIT(&file->events);
    LIST_INSERT_HEAD(&files, file, next);
    descriptor_watch(file->reader);
    return file;
}

struct cm_file *file_find(int fd)
{
    struct cm_file *file;

    LIST_FOREACH(file, &files, next)
        if (file->reader == fd && file->inode == descriptor_inode(fd))
            return file;
    return NULL;
}

void file_free(struct cm_file *file)
{
    if (file->writer >= 0)
        close(file->writer);
    LIST_REMOVE(file, next);
    free(file);
}

bool files_are_open(void)
{
    const struct cm_file *file;

    LIST_FOREACH(file, &files, next)
        if (file->writer >= 0)
            return true;
    return false;
}

void files_inherit(void)
{
    struct cm_file *file;

    LIST_FOREACH(file, &files, next) {
        for (struct cm_queued_event *event = TAILQ_FIRST(&file->events), *next; event;
             event = next) {
            next = TAILQ_NEXT(event, next);
            free(event);
        }
        TAILQ_INIT(&file->events);
        if (file->writer >= 0)
            close(file->writer);
        file->writer = -1;
    }
}

static void take_token(const struct cm_file *file)
{
    char token;

    recv(file->reader, &token, sizeof(token), MSG_DONTWAIT);
}

/* The socket holds one token while events wait. Each brings a new one, for those who watch edges.
 */
static void enqueue(struct cm_file *file, struct cm_queued_event *event)
{
    send(file->writer, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!TAILQ_EMPTY(&file->events))
        take_token(file);
    TAILQ_INSERT_TAIL(&file->events, event, next);
}

static void dequeue(struct cm_file *file, struct cm_queued_event *event)
{
    TAILQ_REMOVE(&file->events, event, next);
    if (TAILQ_EMPTY(&file->events))
        take_token(file);
}

void event_post_with(struct cm_id *id, const struct rdma_ucm_event_resp *content)
{
    struct cm_queued_event *event;

    /* Until it accepts, the program learns of a failure only from the call that then fails. */
    if (!id->user && content->event != CM_EVENT_CONNECT_REQUEST)
        return;
    event = malloc(sizeof(*event));
    if (!event) {
        fputs("mlx5sim: out of memory for the connection manager's events\n", stderr);
        abort();
    }
    *event = (struct cm_queued_event){.id = id, .content = *content};
    enqueue(id->file, event);
}

void event_post(struct cm_id *id, enum cm_event kind, int status)
{
    event_post_with(id, &(struct rdma_ucm_event_resp){.event = kind, .status = status});
}

bool event_take(struct cm_file *file, struct rdma_ucm_event_resp *content)
{
    struct cm_queued_event *event = TAILQ_FIRST(&file->events);
    struct cm_id *owner;

    if (!event)
        return false;
    /* A request is its listener's event, and introduces the new identifier. */
    owner = event->id->listener ? event->id->listener : event->id;
    owner->events_read++;
    event->id->listener = NULL;
    *content = event->content;
    content->uid = owner->user;
    content->id = event->id->handle;
    dequeue(file, event);
    free(event);
    return true;
}

void events_retract(struct cm_id *id)
{
    for (struct cm_queued_event *event = TAILQ_FIRST(&id->file->events), *next; event;
         event = next) {
        next = TAILQ_NEXT(event, next);
        if (event->id == id) {
            dequeue(id->file, event);
            free(event);
        }
    }
}

void events_migrate(struct cm_id *id, struct cm_file *to)
{
    struct cm_file *from = id->file;

    if (from == to)
        return;
    for (uint32_t handle = 0; handle < cm_ids.size; handle++) {
        struct cm_id *other = table_find(&cm_ids, handle);

        if (other && (other == id || other->listener == id))
            other->file = to;
    }
    for (struct cm_queued_event *event = TAILQ_FIRST(&from->events), *next; event; event = next) {
        next = TAILQ_NEXT(event, next);
        if (event->id->file == to) {
            dequeue(from, event);
            enqueue(to, event);
        }
    }
}
