/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that can never be posted. Each function fails an open batch, and returns the status. */
#ifndef RCX_RC_REFUSAL_H
#define RCX_RC_REFUSAL_H

#include "uct/ib/rc/ep.h"

/* Logs nothing. */
RCX_COLD ucs_status_t rcx_ep_fail_request(rcx_ep_t *ep, ucs_status_t status);
/* For an endpoint that has failed, or was never connected. */
RCX_COLD ucs_status_t rcx_ep_refuse_for_error(rcx_ep_t *ep);

/* These log a caller's mistake. */
RCX_COLD RCX_PRINTF(3) ucs_status_t
    rcx_ep_refuse_as(rcx_ep_t *ep, ucs_status_t status, const char *format, ...);
#define rcx_ep_refuse(ep, ...) rcx_ep_refuse_as(ep, UCS_ERR_INVALID_PARAM, __VA_ARGS__)
RCX_COLD ucs_status_t rcx_refuse_length(rcx_ep_t *ep, const char *what, size_t length,
                                        size_t limit);
RCX_COLD ucs_status_t rcx_refuse_iov_count(rcx_ep_t *ep, const char *what, size_t count,
                                           size_t limit);

#endif
