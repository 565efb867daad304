/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What UCP makes of a failed endpoint. No call tells a transport that, but every version logs it.
 * Listening needs no private structure, and works however rcx was loaded.
 */
#ifndef RCX_ABI_UCP_LOG_H
#define RCX_ABI_UCP_LOG_H

#include "uct/abi/ucx.h"

typedef enum {
    RCX_UCP_SAYS_NO_CALLBACK, /* at the level diag */
    RCX_UCP_SAYS_CALLBACK,    /* at debug, before it calls the program's */
    RCX_UCP_SAYS_NOT_EXPOSED, /* at debug: the program has never seen this endpoint */
    RCX_UCP_SAYS_NOTHING
} rcx_ucp_saying_t;

/* Hears its own thread, and stops by itself at the first saying. */
typedef struct rcx_ucp_listener {
    rcx_ucp_saying_t heard;
    bool listening;
    struct rcx_ucp_listener *outer; /* a callback may call progress, and meet another failure */
} rcx_ucp_listener_t;

/* Starts at the level diag. */
void rcx_ucp_listen(rcx_ucp_listener_t *listener);
void rcx_ucp_stop_listening(rcx_ucp_listener_t *listener);

/* Only for a moment: at this level, UCP 1.22 prints tables of new protocols past every handler. */
void rcx_ucp_listen_at_debug(const rcx_ucp_listener_t *listener);

/* The innermost of this thread, or NULL. */
rcx_ucp_listener_t *rcx_ucp_listener(void);

/* What ucs_log_is_enabled would say if nobody listened. */
bool rcx_log_is_shown(ucs_log_level_t level);

#endif
