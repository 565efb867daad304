/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UCP answers UCS_OK for an endpoint that the program has never seen, and from 1.22 for all. So we
 * listen to its log while its handler runs. If that tells nothing, the answer stands.
 */
#include "uct/abi/handler.h"

#include <dlfcn.h>
#include <string.h>

typedef struct {
    rcx_ucp_listener_t listener;
    bool lacks_error_handling;
} hearing_t;

static bool is_of_ucp(uct_error_handler_t call)
{
    Dl_info library;

    return dladdr((void *)call, &library) != 0 &&
           strncmp(basename(library.dli_fname), "libucp", strlen("libucp")) == 0;
}

static rcx_handling_t judge(const hearing_t *hearing, ucs_status_t answer)
{
    rcx_ucp_saying_t heard = hearing->listener.heard;

    if (heard == RCX_UCP_SAYS_NO_CALLBACK)
        return RCX_UNHANDLED_NO_CALLBACK;
    if (answer != UCS_OK)
        return RCX_UNHANDLED;
    if (heard == RCX_UCP_SAYS_CALLBACK || !hearing->lacks_error_handling)
        return RCX_HANDLED;
    return heard == RCX_UCP_SAYS_NOT_EXPOSED ? RCX_UNHANDLED_UNSEEN : RCX_UNHANDLED_CLOSING;
}

rcx_verdict_t rcx_handler_call(rcx_handler_t handler, uct_ep_h ep, ucs_status_t status)
{
    if (handler.call == NULL)
        return (rcx_verdict_t){RCX_UNHANDLED, status, NULL};

    if (!is_of_ucp(handler.call)) {
        ucs_status_t answer = handler.call(handler.arg, ep, status);

        return (rcx_verdict_t){answer == UCS_OK ? RCX_HANDLED : RCX_UNHANDLED, answer, NULL};
    }

    hearing_t hearing = {0};
    rcx_ucp_listen(&hearing.listener);
    ucs_status_t answer = handler.call(handler.arg, ep, status);
    rcx_ucp_stop_listening(&hearing.listener);
    return (rcx_verdict_t){judge(&hearing, answer), answer, handler.arg};
}

void rcx_handler_note_flush(unsigned flags)
{
    rcx_ucp_listener_t *listener = rcx_ucp_listener();

    if (listener == NULL || (flags & UCT_FLUSH_FLAG_CANCEL))
        return;
    rcx_container_of(listener, hearing_t, listener)->lacks_error_handling = true;
    rcx_ucp_listen_at_debug(listener);
}
