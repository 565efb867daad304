/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs pending requests: in order within a queue, and in turn among queues. */
#include "uct/ib/proto/pending.h"

#include <string.h>

static uct_pending_req_t *next_of(const uct_pending_req_t *request)
{
    uct_pending_req_t *next;

    memcpy(&next, request->priv, sizeof(uintptr_t));
    return next;
}

static void set_next(uct_pending_req_t *request, uct_pending_req_t *next)
{
    memcpy(request->priv, &next, sizeof(uintptr_t));
}

static void push_front(rcx_pending_t *queue, uct_pending_req_t *request)
{
    if (queue->first == NULL)
        queue->last = request;
    set_next(request, queue->first);
    queue->first = request;
    queue->length++;
}

void rcx_scheduler_init(rcx_scheduler_t *scheduler, const rcx_pending_calls_t *calls,
                        rcx_slow_progress_t *slow)
{
    *scheduler = (rcx_scheduler_t){.calls = calls, .slow = slow};
    ucs_list_head_init(&scheduler->line);
    ucs_list_head_init(&scheduler->retries);
}

void rcx_pending_init(rcx_pending_t *queue)
{
    *queue = (rcx_pending_t){0};
    ucs_list_head_init(&queue->link);
}

void rcx_pending_close(rcx_pending_t *queue)
{
    queue->closed = true;
    rcx_list_leave(&queue->link);
}

static rcx_readiness_t readiness(const rcx_scheduler_t *scheduler, rcx_pending_t *queue)
{
    rcx_readiness_t own = scheduler->calls->readiness(queue);

    return own == RCX_PENDING_READY && !rcx_scheduler_gives_turn(scheduler, queue)
               ? RCX_PENDING_LACKS_SHARED
               : own;
}

static bool would_answer(rcx_readiness_t state)
{
    return state == RCX_PENDING_READY || state == RCX_PENDING_DOOMED;
}

static void block(rcx_scheduler_t *scheduler, rcx_pending_t *queue, rcx_readiness_t state)
{
    if (state == RCX_PENDING_LACKS_SHARED) {
        rcx_list_join(&scheduler->line, &queue->link);
        rcx_task_add(scheduler->slow, RCX_TASK_PENDING);
    }
    scheduler->calls->block(queue);
}

void rcx_pending_retry(rcx_scheduler_t *scheduler, rcx_pending_t *queue)
{
    rcx_list_leave(&queue->link);
    ucs_list_add_tail(&scheduler->retries, &queue->link);
    rcx_task_add(scheduler->slow, RCX_TASK_PENDING);
}

ucs_status_t rcx_pending_add(rcx_scheduler_t *scheduler, rcx_pending_t *queue,
                             uct_pending_req_t *request)
{
    if (queue->first != NULL) {
        set_next(request, NULL);
        set_next(queue->last, request);
        queue->last = request;
        queue->length++;
        return UCS_OK;
    }

    rcx_readiness_t state = readiness(scheduler, queue);
    if (would_answer(state))
        return UCS_ERR_BUSY;
    push_front(queue, request);
    block(scheduler, queue, state);
    return UCS_OK;
}

void rcx_pending_purge(rcx_pending_t *queue, uct_pending_purge_callback_t purge, void *arg)
{
    uct_pending_req_t *request = queue->first;

    /* The callback may queue requests again; those stay. */
    queue->first = NULL;
    queue->length = 0;
    while (request != NULL) {
        uct_pending_req_t *next = next_of(request);

        purge(request, arg);
        request = next;
    }
}

void rcx_pending_move_to_end(rcx_pending_t *queue, const uct_pending_req_t *through)
{
    uct_pending_req_t *request = queue->first;

    while (request != NULL && request != through)
        request = next_of(request);
    if (request == NULL)
        return;

    set_next(queue->last, queue->first);
    queue->first = next_of(request);
    queue->last = request;
    set_next(request, NULL);
}

/* A request leaves the queue before its callback runs, since that may free it. */
static ucs_status_t run_first(rcx_pending_t *queue)
{
    uct_pending_req_t *request = queue->first;

    queue->first = next_of(request);
    queue->length--;
    queue->running = true;
    ucs_status_t status = request->func(request);
    queue->running = false;
    if (status != UCS_OK && !queue->closed)
        push_front(queue, request);
    return status;
}

void rcx_pending_run(rcx_scheduler_t *scheduler, rcx_pending_t *queue)
{
    ucs_status_t status = UCS_OK;

    for (bool had_turn = false; queue->first != NULL && !queue->running; had_turn = true) {
        rcx_readiness_t state = readiness(scheduler, queue);

        if (state == RCX_PENDING_READY && had_turn && !rcx_list_is_empty(&scheduler->line))
            state = RCX_PENDING_LACKS_SHARED;

        /* It lacks something that we know nothing of, so no event of ours would bring it back. */
        bool stuck = state == RCX_PENDING_READY ? UCS_STATUS_IS_ERR(status) : status != UCS_OK;
        if (stuck && state == RCX_PENDING_READY)
            rcx_pending_retry(scheduler, queue);
        if (stuck || !would_answer(state)) {
            block(scheduler, queue, state);
            return;
        }
        status = run_first(queue);
        scheduler->advanced += !UCS_STATUS_IS_ERR(status);
    }
}

static bool can_serve_line(rcx_scheduler_t *scheduler)
{
    return !rcx_list_is_empty(&scheduler->line) &&
           scheduler->calls->readiness(ucs_list_head(&scheduler->line, rcx_pending_t, link)) !=
               RCX_PENDING_LACKS_SHARED;
}

unsigned rcx_scheduler_dispatch(rcx_scheduler_t *scheduler)
{
    rcx_pending_t *outer = scheduler->served;
    unsigned before = scheduler->advanced;
    UCS_LIST_HEAD(once);

    rcx_list_move_all(&once, &scheduler->retries);
    while (!rcx_list_is_empty(&once))
        scheduler->calls->resume(rcx_list_take_first(&once, rcx_pending_t, link));

    while (can_serve_line(scheduler)) {
        scheduler->served = rcx_list_take_first(&scheduler->line, rcx_pending_t, link);
        scheduler->calls->resume(scheduler->served);
    }
    scheduler->served = outer;
    if (rcx_list_is_empty(&scheduler->line) && rcx_list_is_empty(&scheduler->retries))
        rcx_task_drop(scheduler->slow, RCX_TASK_PENDING);
    return scheduler->advanced - before;
}

bool rcx_scheduler_has_work(rcx_scheduler_t *scheduler)
{
    return !rcx_list_is_empty(&scheduler->retries) || can_serve_line(scheduler);
}
