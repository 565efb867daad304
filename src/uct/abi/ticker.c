/* SPDX-License-Identifier: BSD-3-Clause */
/* One UCS timer serves the whole process: UCX 1.13 aborts when it has some hundreds. */
#include "uct/abi/ticker.h"

#include <pthread.h>
#include <ucs/async/async_fwd.h>

double ucs_get_cpu_clocks_per_sec(void);

/* Removing the timer waits for its callback, so that must not need the lock held meanwhile. */
static pthread_mutex_t timer_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static UCS_LIST_HEAD(tickers);
static int timer;

static void tick(int id, ucs_event_set_types_t events, void *arg)
{
    static uint64_t number;
    rcx_ticker_t *ticker;

    (void)id;
    (void)events;
    (void)arg;
    pthread_mutex_lock(&list_lock);
    number++;
    ucs_list_for_each(ticker, &tickers, link)
        ticker->on_tick(ticker, number);
    pthread_mutex_unlock(&list_lock);
}

ucs_status_t rcx_ticker_start(rcx_ticker_t *ticker)
{
    ucs_time_t second = (ucs_time_t)ucs_get_cpu_clocks_per_sec();
    ucs_status_t status = UCS_OK;

    pthread_mutex_lock(&timer_lock);
    if (ucs_list_is_empty(&tickers))
        status =
            ucs_async_add_timer(UCS_ASYNC_MODE_THREAD_SPINLOCK, second, tick, NULL, NULL, &timer);
    if (status == UCS_OK) {
        ticker->running = true;
        pthread_mutex_lock(&list_lock);
        ucs_list_add_tail(&tickers, &ticker->link);
        pthread_mutex_unlock(&list_lock);
    }
    pthread_mutex_unlock(&timer_lock);
    return status;
}

void rcx_ticker_stop(rcx_ticker_t *ticker)
{
    if (!ticker->running)
        return;
    ticker->running = false;

    pthread_mutex_lock(&timer_lock);
    pthread_mutex_lock(&list_lock);
    ucs_list_del(&ticker->link);
    pthread_mutex_unlock(&list_lock);
    if (ucs_list_is_empty(&tickers))
        ucs_async_remove_handler(timer, 1);
    pthread_mutex_unlock(&timer_lock);
}
