/* SPDX-License-Identifier: BSD-3-Clause */
/* Words failures, with the limits that were in force. */
#include "uct/ib/base/fault.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

void rcx_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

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
    return UCS_ERR_NO_MEMORY;
}

static void explain_shortage(rcx_fault_t *fault, rcx_demand_t demand)
{
    struct rlimit locked;
    bool limited = getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur != RLIM_INFINITY;
    char *text = fault->text;
    size_t size = sizeof(fault->text);

    if (demand.uar) {
        rcx_append(text, size,
                   ". Likely cause: the adapter's UAR space is used up. Check the number of "
                   "workers on this host, and the firmware setting PF_LOG_BAR_SIZE (mlxconfig)");
    }
    if (demand.qp_limit != 0) {
        rcx_append(text, size,
                   ". Observed: this interface holds %u QPs; the device's maximum, for all "
                   "processes, is %u. If QPs ran out, use fewer ranks per host, or dc or ud",
                   demand.qps_held, demand.qp_limit);
    }
    if (demand.key)
        rcx_append(text, size,
                   ". A registration needs a key of the adapter, a mapping and locked memory");
    if (demand.pinned_bytes != 0 && limited) {
        rcx_append(text, size,
                   ". Observed: %zu bytes were to be pinned, and locked memory is limited to %llu "
                   "bytes. If that limit was hit, raise it (ulimit -l unlimited)",
                   demand.pinned_bytes, (unsigned long long)locked.rlim_cur);
    } else if (demand.pinned_bytes != 0) {
        rcx_append(text, size,
                   ". Observed: %zu bytes were to be pinned, and locked memory is not limited. "
                   "Check vm.max_map_count and the kernel log",
                   demand.pinned_bytes);
    }
}

ucs_status_t rcx_fail_call(rcx_fault_t *fault, const char *call, int error, rcx_demand_t demand)
{
    rcx_fail(fault, UCS_ERR_IO_ERROR, "%s failed: %s", call, strerror(error));
    fault->error = error;

    switch (error) {
    case ENOMEM:
    case EAGAIN:
    case ENOSPC:
        explain_shortage(fault, demand);
        return UCS_ERR_NO_MEMORY;
    case EOPNOTSUPP:
    case EPROTONOSUPPORT:
        return UCS_ERR_UNSUPPORTED;
    default:
        return UCS_ERR_IO_ERROR;
    }
}
