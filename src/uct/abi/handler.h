/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls a program's error handler, and finds out whether the program really handles the failure. */
#ifndef RCX_ABI_HANDLER_H
#define RCX_ABI_HANDLER_H

#include "uct/abi/ucp_log.h"

#include <ucp/api/ucp_def.h>

typedef struct {
    uct_error_handler_t call; /* NULL if there is none */
    void *arg;
} rcx_handler_t;

typedef enum {
    RCX_HANDLED,
    RCX_UNHANDLED,
    /* The rest are UCP's endpoints. This one has no error callback. */
    RCX_UNHANDLED_NO_CALLBACK,
    /* These two lack error handling, and UCP tells nobody. */
    RCX_UNHANDLED_UNSEEN, /* UCP made it, to answer a peer */
    RCX_UNHANDLED_CLOSING
} rcx_handling_t;

typedef struct {
    rcx_handling_t handling;
    ucs_status_t answer;     /* what the handler returned; stock aborts unless it is UCS_OK */
    ucp_worker_h ucp_worker; /* NULL unless the handler is UCP's */
} rcx_verdict_t;

rcx_verdict_t rcx_handler_call(rcx_handler_t handler, uct_ep_h ep, ucs_status_t status);

/* To be told of each flush of a failed endpoint. UCP cancels only where errors are handled. */
void rcx_handler_note_flush(unsigned flags);

#endif
