/* SPDX-License-Identifier: BSD-3-Clause */
/* Words the refusal of a request, and carries it over to an open batch. */
#include "uct/ib/rc/refusal.h"

#include <stdarg.h>
#include <stdio.h>

ucs_status_t rcx_ep_fail_request(rcx_ep_t *ep, ucs_status_t status)
{
    if (ep->batch.open && ep->batch.error == UCS_OK)
        ep->batch.error = status;
    return status;
}

ucs_status_t rcx_ep_refuse_as(rcx_ep_t *ep, ucs_status_t status, const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    ucs_error("rcx: %s: %s; nothing was posted", rcx_ep_iface(ep)->port.name, text);
    return rcx_ep_fail_request(ep, status);
}

ucs_status_t rcx_ep_refuse_for_error(rcx_ep_t *ep)
{
    if (rcx_ep_is_failing(ep))
        return UCS_ERR_NO_RESOURCE;
    if (!ep->connected)
        ucs_error("rcx: %s: cannot send on an endpoint that is not connected",
                  rcx_ep_iface(ep)->port.name);
    return rcx_ep_fail_request(ep, ep->error);
}

ucs_status_t rcx_refuse_length(rcx_ep_t *ep, const char *what, size_t length, size_t limit)
{
    return rcx_ep_refuse(ep, "%s length %zu exceeds the limit of %zu", what, length, limit);
}

ucs_status_t rcx_refuse_iov_count(rcx_ep_t *ep, const char *what, size_t count, size_t limit)
{
    return rcx_ep_refuse(ep, "%s with %zu iovs exceeds the limit of %zu", what, count, limit);
}
