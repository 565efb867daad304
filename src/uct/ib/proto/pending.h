/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Requests that wait for resources, and their fair scheduling.
 *
 * A queue that lacks something of its own is run by whatever brings that. One that lacks only a
 * shared resource joins the scheduler's line, and gets one request through in each turn.
 */
#ifndef RCX_PROTO_PENDING_H
#define RCX_PROTO_PENDING_H

#include "uct/ib/base/list.h"
#include "uct/ib/base/slow_progress.h"

typedef struct {
    uct_pending_req_t *first, *last;
    ucs_list_link_t link; /* in the line, or among the retries */
    uint32_t length;
    bool running; /* one of its callbacks */
    bool closed;  /* it keeps no request any more */
} rcx_pending_t;

typedef enum {
    RCX_PENDING_READY,
    RCX_PENDING_LACKS_OWN,
    RCX_PENDING_LACKS_SHARED,
    RCX_PENDING_DOOMED /* every send is answered at once, with an error */
} rcx_readiness_t;

/* What the owner of a queue does for the scheduler. */
typedef struct {
    /* For a request of any kind, were no other queue waiting. */
    rcx_readiness_t (*readiness)(rcx_pending_t *queue);
    /* Requests stay in the queue: no send may overtake them, and it must be run again. */
    void (*block)(rcx_pending_t *queue);
    /* Calls rcx_pending_run, after whatever must go first. */
    void (*resume)(rcx_pending_t *queue);
} rcx_pending_calls_t;

typedef struct {
    ucs_list_link_t line;
    ucs_list_link_t retries; /* wait for something that no event announces */
    rcx_pending_t *served;   /* from the line, right now */
    unsigned advanced;       /* counts the callbacks that got something done */
    const rcx_pending_calls_t *calls;
    rcx_slow_progress_t *slow;
} rcx_scheduler_t;

void rcx_scheduler_init(rcx_scheduler_t *scheduler, const rcx_pending_calls_t *calls,
                        rcx_slow_progress_t *slow);
/* For slow progress. Returns how many callbacks got something done. */
unsigned rcx_scheduler_dispatch(rcx_scheduler_t *scheduler);
bool rcx_scheduler_has_work(rcx_scheduler_t *scheduler);

RCX_INLINE bool rcx_scheduler_is_idle(const rcx_scheduler_t *scheduler)
{
    return rcx_list_is_empty(&scheduler->line) && scheduler->served == NULL;
}

/* Whether no other queue has a prior claim to the shared resources. */
RCX_INLINE bool rcx_scheduler_gives_turn(const rcx_scheduler_t *scheduler,
                                         const rcx_pending_t *queue)
{
    return rcx_list_is_empty(&scheduler->line) || scheduler->served == queue;
}

void rcx_pending_init(rcx_pending_t *queue);
/* It must be empty. */
void rcx_pending_close(rcx_pending_t *queue);

/* While requests wait, only their own callbacks may send. */
RCX_INLINE bool rcx_pending_bars_sends(const rcx_pending_t *queue)
{
    return queue->first != NULL && !queue->running;
}

/* UCS_ERR_BUSY if a send would be answered now. */
ucs_status_t rcx_pending_add(rcx_scheduler_t *scheduler, rcx_pending_t *queue,
                             uct_pending_req_t *request);
void rcx_pending_purge(rcx_pending_t *queue, uct_pending_purge_callback_t purge, void *arg);

/* Moves the first requests behind the rest. Does nothing unless `through` is in the queue. */
void rcx_pending_move_to_end(rcx_pending_t *queue, const uct_pending_req_t *through);

/* Runs requests as far as resources and its turn go. */
void rcx_pending_run(rcx_scheduler_t *scheduler, rcx_pending_t *queue);

/* Has the next progress call resume the queue. */
void rcx_pending_retry(rcx_scheduler_t *scheduler, rcx_pending_t *queue);

#endif
