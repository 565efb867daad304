/* SPDX-License-Identifier: BSD-3-Clause */
/* An open rdma_cm device, which librdmacm calls an event channel, and its queue of events. */
#ifndef SIM_CM_FILE_H
#define SIM_CM_FILE_H

#include "sim/cm/id.h"

#include <sys/queue.h>
#include <sys/types.h>

/* The kernel's numbers, which only librdmacm's headers declare. */
enum cm_event {
    CM_EVENT_ADDR_RESOLVED = 0,
    CM_EVENT_ADDR_ERROR = 1,
    CM_EVENT_ROUTE_RESOLVED = 2,
    CM_EVENT_ROUTE_ERROR = 3,
    CM_EVENT_CONNECT_REQUEST = 4,
    CM_EVENT_CONNECT_RESPONSE = 5,
    CM_EVENT_UNREACHABLE = 7,
    CM_EVENT_REJECTED = 8,
    CM_EVENT_ESTABLISHED = 9,
    CM_EVENT_DISCONNECTED = 10,
    CM_EVENT_TIMEWAIT_EXIT = 15,
};

struct cm_file {
    int reader; /* the program's. It is readable while an event waits, and a write to it fails */
    int writer; /* -1 in the child of a fork */
    ino_t inode;
    TAILQ_HEAD(cm_event_queue, cm_queued_event) events;
    LIST_ENTRY(cm_file) next;
};

/* NULL, with errno set, on failure. */
struct cm_file *file_new(int flags);
struct cm_file *file_find(int fd);
/* It has no identifier left. The program closes its own descriptor. */
void file_free(struct cm_file *file);
bool files_are_open(void);
/* In the child of a fork, once its identifiers are gone. */
void files_inherit(void);

void event_post(struct cm_id *id, enum cm_event kind, int status);
/* The same, with what the peer sent. */
void event_post_with(struct cm_id *id, const struct rdma_ucm_event_resp *content);
/* False if none waits. */
bool event_take(struct cm_file *file, struct rdma_ucm_event_resp *content);

/* Drops an identifier's unread events. */
void events_retract(struct cm_id *id);
/* Hands an identifier to another file, with its unread events and requests. */
void events_migrate(struct cm_id *id, struct cm_file *to);

#endif
