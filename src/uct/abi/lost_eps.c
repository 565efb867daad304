/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UCP destroys a failed endpoint's lanes at once, so a transport never sees it being closed. But
 * a worker publishes its count of closures in libucs's virtual file system, mounted or not.
 */
#include "uct/abi/lost_eps.h"

#include <stdio.h>
#include <stdlib.h>
#include <ucs/datastruct/string_buffer.h>
#include <ucs/vfs/base/vfs_obj.h>

/* A link is the way from an object to its path. It goes when the worker does. */
static void find_counter(rcx_lost_eps_t *lost, ucp_worker_h worker)
{
    ucs_string_buffer_t folder;
    char link[64];

    snprintf(link, sizeof(link), "/rcx-worker-%p", (void *)worker);
    ucs_vfs_obj_add_sym_link(NULL, worker, "%s", &link[1]);
    ucs_string_buffer_init(&folder);
    if (ucs_vfs_path_get_link(link, &folder) == UCS_OK)
        snprintf(lost->counter, sizeof(lost->counter), "/%s/counters/ep_closures",
                 ucs_string_buffer_cstr(&folder));
    ucs_string_buffer_cleanup(&folder);
}

static uint64_t closures(const rcx_lost_eps_t *lost)
{
    ucs_string_buffer_t text;
    uint64_t count = 0;

    ucs_string_buffer_init(&text);
    if (ucs_vfs_path_read_file(lost->counter, &text) == UCS_OK)
        count = strtoull(ucs_string_buffer_cstr(&text), NULL, 10);
    ucs_string_buffer_cleanup(&text);
    return count;
}

void rcx_lost_eps_add(rcx_lost_eps_t *lost, ucp_worker_h worker)
{
    if (lost->counter[0] == '\0')
        find_counter(lost, worker);
    lost->closures_due = rcx_max(lost->closures_due, closures(lost)) + 1;
}

bool rcx_lost_eps_remain(const rcx_lost_eps_t *lost)
{
    return closures(lost) < lost->closures_due;
}
