/* SPDX-License-Identifier: BSD-3-Clause */
/* A call about once a second, in UCX's event thread. */
#ifndef RCX_ABI_TICKER_H
#define RCX_ABI_TICKER_H

#include "uct/abi/ucx.h"

typedef struct rcx_ticker {
    /* All tickers are called in turn, with the same number. None may start or stop a ticker. */
    void (*on_tick)(struct rcx_ticker *, uint64_t number);
    ucs_list_link_t link;
    bool running;
} rcx_ticker_t;

ucs_status_t rcx_ticker_start(rcx_ticker_t *ticker);

/* Waits for a call that is under way. Does nothing unless the ticker runs. */
void rcx_ticker_stop(rcx_ticker_t *ticker);

#endif
