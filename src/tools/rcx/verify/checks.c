/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of the checks. */
#include "tools/rcx/verify/checks.h"

const struct check checks[] = {
    {"am_short", CHECKS_MESSAGES, check_am_short},
    {"am_short_iov", CHECKS_MESSAGES, check_am_short_iov},
    {"am_bcopy", CHECKS_MESSAGES, check_am_bcopy},
    {"am_zcopy", CHECKS_MESSAGES, check_am_zcopy},
    {"keepalive", CHECKS_MESSAGES, check_keepalive},
    {"put_short", CHECKS_MEMORY, check_put_short},
    {"put_bcopy", CHECKS_MEMORY, check_put_bcopy},
    {"put_zcopy", CHECKS_MEMORY, check_put_zcopy},
    {"get_bcopy", CHECKS_MEMORY, check_get_bcopy},
    {"get_zcopy", CHECKS_MEMORY, check_get_zcopy},
    {"fence_message", CHECKS_MEMORY, check_fence_message},
    {"fence_put", CHECKS_MEMORY, check_fence_put},
    {"flush", CHECKS_MEMORY, check_flush},
    {"atomics32", CHECKS_ATOMICS, check_atomics32},
    {"atomics64", CHECKS_ATOMICS, check_atomics64},
    {"eager_expected", CHECKS_TAGS, check_eager_expected},
    {"eager_unexpected", CHECKS_TAGS, check_eager_unexpected},
    {"rendezvous_expected", CHECKS_TAGS, check_rendezvous_expected},
    {"rendezvous_unexpected", CHECKS_TAGS, check_rendezvous_unexpected},
    {"request_expected", CHECKS_TAGS, check_request_expected},
    {"request_unexpected", CHECKS_TAGS, check_request_unexpected},
    {"receive_cancel", CHECKS_TAGS, check_receive_cancel},
    {"batch", CHECKS_EXTENSIONS, check_batch},
    {"put_notify", CHECKS_EXTENSIONS, check_put_notify},
    {"gpu_memory", CHECKS_GPU, check_gpu_memory},
    {"stream", CHECKS_MESSAGES, check_stream},
    {"pending", CHECKS_MESSAGES, check_pending},
    {"speed", CHECKS_SPEED, check_speed},
    {"wakeup_receive", CHECKS_MESSAGES, check_wakeup_receive},
    {"wakeup_send", CHECKS_MEMORY, check_wakeup_send},
    {"fence_overwrite", CHECKS_ORDER, check_fence_overwrite},
    {"window", CHECKS_EXTENSIONS, check_window},
};

const size_t check_count = COUNT_OF(checks);
_Static_assert(COUNT_OF(checks) <= 64, "a choice of checks has 64 bits");

uint64_t checks_of(const struct scenario *scenario)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < check_count; i++) {
        bits |= (uint64_t)((scenario->checks & checks[i].kind) != 0) << i;
    }
    return bits;
}
