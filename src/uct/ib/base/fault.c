/* SPDX-License-Identifier: BSD-3-Clause */
/* Words failures, with the limits that were in force. */
#include "uct/ib/base/fault.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

ucs_status_t rcx_fail(rcx_fault_t *fault, ucs_status_t status, const char *format, ...)
{
    va_list arguments;

    fault->error = 0;
    va_start(arguments, format);
    vsnprintf(fault->text, sizeof(fault->text), format, arguments);
    va_end(arguments);
    return status;
}

ucs_status_t rcx_fail_allocation(rcx_fault_t *fault, const char *what, size_t bytes)
{
    rcx_fail(fault, UCS_ERR_NO_MEMORY, "cannot allocate %zu bytes of host memory for %s", bytes,
             what);
    fault->error = ENOMEM;
    rcx_explain_shortage(fault->text, sizeof(fault->text), (rcx_demand_t){.bytes = bytes});
    return UCS_ERR_NO_MEMORY;
}

ucs_status_t rcx_fail_call(rcx_fault_t *fault, const char *call, int error, rcx_demand_t demand)
{
    rcx_fail(fault, UCS_ERR_IO_ERROR, "%s failed: %s", call, strerror(error));
    fault->error = error;

    switch (error) {
    case ENOMEM:
    case EAGAIN:
    case ENOSPC:
        rcx_explain_shortage(fault->text, sizeof(fault->text), demand);
        return UCS_ERR_NO_MEMORY;
    case EMFILE:
        rcx_explain_descriptor_shortage(fault->text, sizeof(fault->text));
        return UCS_ERR_IO_ERROR;
    case EOPNOTSUPP:
    case EPROTONOSUPPORT:
        return UCS_ERR_UNSUPPORTED;
    default:
        return UCS_ERR_IO_ERROR;
    }
}

/* A host's driver may be older than a container's libraries. */
bool rcx_fault_is_refusal(const rcx_fault_t *fault)
{
    int error = fault->error;

    return error == EOPNOTSUPP || error == EPROTONOSUPPORT || error == EPERM || error == EACCES ||
           error == EINVAL || error == EREMOTEIO || error == ENOTTY;
}
