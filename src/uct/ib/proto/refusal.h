/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that can never be posted. Each function fails an open batch, and returns the status. */
#ifndef RCX_PROTO_REFUSAL_H
#define RCX_PROTO_REFUSAL_H

#include "uct/ib/proto/sender.h"

/* Logs nothing. */
RCX_COLD ucs_status_t rcx_fail_request(rcx_sender_t *sender, ucs_status_t status);
/* For a sender that has failed, or was never connected. */
RCX_COLD ucs_status_t rcx_refuse_for_status(rcx_sender_t *sender);

/* These log a caller's mistake. */
RCX_COLD RCX_PRINTF(3) ucs_status_t
    rcx_refuse(rcx_sender_t *sender, ucs_status_t status, const char *format, ...);
RCX_COLD ucs_status_t rcx_refuse_length(rcx_sender_t *sender, const char *what, size_t length,
                                        size_t limit);
RCX_COLD ucs_status_t rcx_refuse_iov_count(rcx_sender_t *sender, const char *what, size_t count,
                                           size_t limit);

#endif
