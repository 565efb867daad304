/* SPDX-License-Identifier: BSD-3-Clause */
/* Words the refusal of a request, and carries it over to an open batch. */
#include "uct/ib/proto/refusal.h"

#include <stdarg.h>
#include <stdio.h>

ucs_status_t rcx_fail_request(rcx_sender_t *sender, ucs_status_t status)
{
    if (sender->batch.state != RCX_BATCH_NONE && sender->batch.error == UCS_OK)
        sender->batch.error = status;
    return status;
}

ucs_status_t rcx_refuse_for_status(rcx_sender_t *sender)
{
    if (sender->status == UCS_ERR_NO_RESOURCE)
        return UCS_ERR_NO_RESOURCE;
    if (sender->status == UCS_ERR_NOT_CONNECTED)
        ucs_error("rcx: %s: cannot send on an endpoint that is not connected",
                  rcx_sender_name(sender));
    return rcx_fail_request(sender, sender->status);
}

ucs_status_t rcx_refuse(rcx_sender_t *sender, ucs_status_t status, const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    ucs_error("rcx: %s: %s; nothing was posted", rcx_sender_name(sender), text);
    return rcx_fail_request(sender, status);
}

ucs_status_t rcx_refuse_length(rcx_sender_t *sender, const char *what, size_t length, size_t limit)
{
    return rcx_refuse(sender, UCS_ERR_INVALID_PARAM, "%s length %zu exceeds the limit of %zu", what,
                      length, limit);
}

ucs_status_t rcx_refuse_iov_count(rcx_sender_t *sender, const char *what, size_t count,
                                  size_t limit)
{
    return rcx_refuse(sender, UCS_ERR_INVALID_PARAM, "%s with %zu iovs exceeds the limit of %zu",
                      what, count, limit);
}
